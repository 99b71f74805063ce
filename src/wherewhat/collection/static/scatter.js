// The scatter of two codes

const plot = byId("plot");
const MARGIN = { left: 52, bottom: 42, other: 12 };
const FIGURE = { width: 720, height: 520 };
let colouring, plotted, points, chosen, hovered, isQueued;

const axes = () => [codes[byId("across").selectedIndex], codes[byId("up").selectedIndex]];

function redraw() {
  if (!isQueued) requestAnimationFrame(draw);
  isQueued = true;
}

function scale(code, from, to) {
  const values = plotted.map((place) => valueOf(code, place));
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const pad = (most - least) * 0.04 || 1;
  const [low, high] = [least - pad, most + pad];
  const power = 10 ** Math.floor(Math.log10((high - low) / 7));
  const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (power * factor) <= 8);
  const first = Math.ceil(low / step);
  const ticks = Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step);
  return { ticks, at: (value) => from + ((value - low) / (high - low)) * (to - from) };
}

function axisShapes(x, y, width, height, { ink, rule }) {
  const [left, bottom] = [MARGIN.left, height - MARGIN.bottom];
  const [across, up] = axes().map(titleOf);
  return [
    ...x.ticks.map((tick) => rect(x.at(tick), MARGIN.other, 1, bottom - MARGIN.other, rule)),
    ...y.ticks.map((tick) => rect(left, y.at(tick), width - left - MARGIN.other, 1, rule)),
    ...x.ticks.map((tick) => caption(x.at(tick), bottom + 16, figure(tick), ink)),
    ...y.ticks.map((tick) => caption(left - 4, y.at(tick) + 4, figure(tick), ink, "end")),
    caption((left + width) / 2, height - 5, shortened(across, width - left), ink),
    caption(13, bottom / 2, shortened(up, bottom), ink, "middle", -90),
  ];
}

function dotShapes(dots, width) {
  const sizeAmong = (count) => (count > 500 ? { r: Math.min(width / 200, 2.8), opacity: 0.65 } : { r: 4.5, opacity: 0.9 });
  const front = dots.filter(({ place }) => colouring.isChosen?.(place) ?? true);
  const behind = dots.filter(({ place }) => colouring.isChosen?.(place) === false);
  const dot = (size) => ({ place, x, y }) => ({ tag: "circle", cx: x, cy: y, fill: colouring.colour(place), ...size });
  return [...behind.map(dot({ ...sizeAmong(dots.length), opacity: 0.25 })), ...front.map(dot(sizeAmong(front.length)))];
}

/** One picture for each cell of a grid, moved to its middle. */
function onGrid(dots, width, height) {
  const side = (width > 600 ? 52 : 36) / Math.max(heightFor(1), 1);
  const [across, down] = [width - MARGIN.left - MARGIN.other, height - MARGIN.bottom - MARGIN.other];
  const [w, h] = [across / Math.round(across / side), down / Math.round(down / heightFor(side))];
  const middle = (at, start, size) => start + (Math.floor((at - start) / size) + 0.5) * size;
  const cells = new Map();
  for (const { place, ...dot } of dots) {
    const [x, y] = [middle(dot.x, MARGIN.left, w), middle(dot.y, MARGIN.other, h)];
    if (!cells.has(`${x} ${y}`)) cells.set(`${x} ${y}`, { place, x, y, w, h });
  }
  return [...cells.values()];
}

function pictureShapes({ place, x, y, w, h }) {
  const border = colouring.legend.length ? 3 : 1;
  const shown = picture(x - w / 2 + border, y - h / 2 + border, w - 2 * border, h - 2 * border, thumbnails[place]);
  if (!colouring.legend.length) return [shown];
  return [rect(x - w / 2 + 1, y - h / 2 + 1, w - 2, h - 2, colouring.colour(place)), shown];
}

/** A drawing, with the `points` that can be pointed at. */
function scatter(width, height, theme) {
  const [across, up] = axes();
  const x = scale(across, MARGIN.left, width - MARGIN.other);
  const y = scale(up, height - MARGIN.bottom, MARGIN.other);
  const dots = plotted.map((place) => ({ place, x: x.at(valueOf(across, place)), y: y.at(valueOf(up, place)) }));
  const shapes = axisShapes(x, y, width, height, theme);
  const front = dots.filter(({ place }) => colouring.isChosen?.(place) ?? true);
  if (!byId("as-pictures").checked) return { width, height, points: front, shapes: [...shapes, ...dotShapes(dots, width)] };
  const cells = onGrid(front, width, height);
  return { width, height, points: cells, shapes: [...shapes, ...cells.flatMap(pictureShapes)] };
}

function draw() {
  isQueued = false;
  const style = getComputedStyle(plot);
  const theme = { ink: style.getPropertyValue("--muted"), rule: style.getPropertyValue("--rule") };
  const drawing = scatter(plot.clientWidth, plot.clientHeight, theme);
  points = drawing.points;
  for (const { place, x, y } of points) {
    if (place === chosen || place === hovered) drawing.shapes.push({ tag: "circle", cx: x, cy: y, r: 8, stroke: style.color });
    if (place === hovered && !byId("as-pictures").checked) {
      const [w, h] = [80 / Math.max(heightFor(1), 1), 80 * Math.min(heightFor(1), 1)];
      const left = x + w + 12 < drawing.width ? x + 12 : x - w - 12;
      drawing.shapes.push(picture(left, Math.max(y - h, 0), w, h, thumbnails[place]));
    }
  }
  for (const image of imagesOf(drawing)) if (!image.complete) image.onload = redraw;
  paint(plot, drawing, devicePixelRatio);
}

/** The scatter for paper: of one size, in dark ink, with its legend below. */
function scatterFigure() {
  const { width, height, shapes } = scatter(FIGURE.width, FIGURE.height, PAPER);
  if (!colouring.legend.length) return { width, height, shapes };
  let [x, y] = [MARGIN.left, height + 20];
  for (const [colour, words] of [[null, `${byId("colour").value}:`], ...colouring.legend]) {
    const [text, indent] = [shortened(words, width - 2 * MARGIN.left), colour ? 14 : 0];
    if (x + indent + widthOf(text) > width - MARGIN.other) [x, y] = [MARGIN.left, y + 20];
    if (colour) shapes.push({ tag: "circle", cx: x + 5, cy: y - 4, r: 5, fill: colour });
    shapes.push(caption(x + indent, y, text, PAPER.ink, "start"));
    x += indent + widthOf(text) + 16;
  }
  return { width, height: y + 12, shapes };
}

/** The place of the point with the lowest finite cost. */
function cheapest(cost) {
  const best = points.reduce((a, b) => (cost(b) < cost(a) ? b : a));
  return cost(best) === Infinity ? undefined : best.place;
}

const under = ({ offsetX, offsetY }) =>
  cheapest(({ x, y }) => {
    const distance = Math.hypot(x - offsetX, y - offsetY);
    return distance < 30 ? distance : Infinity;
  });

function choose(place) {
  if (place === undefined) return;
  chosen = place;
  describe(chosen, ...axes().map((code) => reading(code, chosen)));
  redraw();
}

function hover(place) {
  if (place !== hovered) redraw();
  hovered = place;
  plot.title = names[place] ?? "";
}

function onPlotKey(event) {
  if (chosen !== undefined) onChosenKey(event, chosen);
  const way = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  if (!way) return;
  event.preventDefault();
  const from = points.find((point) => point.place === chosen);
  function cost({ x, y }) {
    if (!from) return Math.hypot(x - plot.clientWidth / 2, y - plot.clientHeight / 2);
    const ahead = (x - from.x) * way[0] + (y - from.y) * way[1];
    const aside = Math.abs((x - from.x) * way[1] + (y - from.y) * way[0]);
    return ahead > 0 ? Math.abs(ahead - (event.shiftKey ? 60 : 0)) + 2 * aside : Infinity;
  }
  choose(cheapest(cost));
}

// The legend, where values are chosen

const currentColouring = () => colourings[byId("colour").selectedIndex];
const chosenWords = new Map(labels.map((label) => [label, recall(`values of ${label.name}`, [])]));

function chooseValues(label, words) {
  chosenWords.set(label, words);
  remember(`values of ${label.name}`, words);
  recolour();
}

function toggleValue(label, word) {
  const words = chosenWords.get(label);
  chooseValues(label, words.includes(word) ? words.filter((other) => other !== word) : [...words, word]);
}

function legendItem([colour, text, value], label, isChosen) {
  const key = make("i", { style: `background: ${colour}` });
  if (value === undefined) return make("li", {}, key, text);
  const button = make("button", { ariaPressed: String(isChosen) }, key, text);
  button.onclick = () => {
    toggleValue(label, text);
    const buttons = [...byId("legend").querySelectorAll("button")];
    (buttons.find((other) => other.textContent === text) ?? byId("value")).focus();
  };
  return make("li", {}, button);
}

function recolour() {
  const { label, make: build } = currentColouring();
  const values = (chosenWords.get(label) ?? []).map((word) => label.values.indexOf(word)).filter((value) => value >= 0);
  colouring = build(values);
  // A rare value may have no picture in the sample.
  plotted = [...new Set([...sample, ...[...names.keys()].filter((place) => colouring.isChosen?.(place))])];
  byId("legend").replaceChildren(...colouring.legend.map((item) => legendItem(item, label, values.length > 0)));
  byId("all-values").hidden = !values.length;
  byId("best").hidden = !colouring.group || codes.length < 3;
  redraw();
}

function listValues() {
  const { label } = currentColouring();
  byId("value-field").hidden = !label;
  byId("value").replaceChildren(new Option("choose…"), ...(label?.values ?? []).map((word) => new Option(word)));
  recolour();
}

function chooseBestCodes() {
  const shares = codes.map((code) => separation(code, colouring.group, plotted));
  const best = [...codes.keys()].sort((a, b) => shares[b] - shares[a]);
  for (const [rank, id] of ["across", "up"].entries()) {
    byId(id).selectedIndex = best[rank];
    byId(id).oninput();
  }
}

function startScatter() {
  for (const [id, start] of [["across", 0], ["up", Math.min(1, codes.length - 1)]]) {
    byId(id).append(...codes.map((code) => new Option(titleOf(code))));
    byId(id).selectedIndex = start;
    keepField(byId(id), redraw);
  }
  byId("colour").append(...colourings.map(({ name }) => new Option(name)));
  keepField(byId("colour"), listValues);
  keepField(byId("as-pictures"), redraw);
  byId("add-value").onclick = () => {
    const { label } = currentColouring();
    const word = label.values[byId("value").selectedIndex - 1];
    if (word !== undefined && !chosenWords.get(label).includes(word)) toggleValue(label, word);
  };
  byId("all-values").onclick = () => {
    chooseValues(currentColouring().label, []);
    byId("value").focus();
  };
  byId("best").onclick = chooseBestCodes;
  byId("scatter-png").onclick = () => savePng(scatterFigure(), "scatter");
  byId("scatter-svg").onclick = () => saveSvg(scatterFigure(), "scatter");
  plot.onclick = (event) => choose(under(event));
  plot.onpointermove = (event) => event.pointerType === "mouse" && hover(under(event));
  plot.onpointerleave = () => hover(undefined);
  plot.onkeydown = onPlotKey;
  new ResizeObserver(redraw).observe(plot);
  matchMedia("(prefers-color-scheme: dark)").onchange = redraw;
  listValues();
  draw();
}
