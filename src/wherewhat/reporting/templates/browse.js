// A picture is known by its place among those that the page holds. Names only ever become text.

const byId = (id) => document.getElementById(id);
const content = JSON.parse(byId("content").textContent);
const { names, thumbnails, codes, labels, misfits, sample } = content;
const bytes = Uint8Array.from(atob(content.levels), (letter) => letter.charCodeAt(0));
const levels = new DataView(bytes.buffer);

const valueOf = (code, place) =>
  code.low + code.step * levels.getUint16(2 * (code.code * names.length + place), true);
const titleOf = (code) => `Code ${code.code} ${code.title}`.trim();
const figure = (value) => String(Number(value.toPrecision(3))).replace("-", "−");
const reading = (code, place) => `${titleOf(code)}: ${figure(valueOf(code, place))}`;

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// The picture pointed at

const detail = byId("detail");

function describe(place, ...facts) {
  const known = labels.filter((label) => label.of[place] >= 0);
  if (misfits) facts.push(`error ${misfits[place]}`);
  facts.push(...known.map((label) => `${label.name}: ${label.values[label.of[place]]}`));
  detail.querySelector("img").src = thumbnails[place];
  detail.querySelector("b").textContent = names[place];
  detail.querySelector("small").textContent = facts.join(" · ");
  detail.hidden = false;
}

detail.querySelector("button").onclick = () => (detail.hidden = true);
addEventListener("keydown", (event) => event.key === "Escape" && (detail.hidden = true));

// Galleries

function tile(place, facts = [], ...under) {
  const image = make("img", { src: thumbnails[place], alt: names[place] });
  const element = make("figure", { tabIndex: -1 }, image, ...under);
  element.onfocus = element.onmousemove = () => describe(place, ...facts);
  return element;
}

/** The tiles are one stop for Tab. The arrow keys move among them. */
function fill(gallery, tiles) {
  gallery.replaceChildren(...tiles);
  tiles[0].tabIndex = 0;
  gallery.onkeydown = (event) => {
    const at = tiles.indexOf(event.target);
    const row = tiles.filter((one) => one.offsetTop === tiles[0].offsetTop).length;
    const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -row, ArrowDown: row };
    const next = tiles[{ Home: 0, End: tiles.length - 1 }[event.key] ?? at + steps[event.key]];
    if (!next) return;
    event.preventDefault();
    for (const one of tiles) one.tabIndex = one === next ? 0 : -1;
    next.focus();
  };
  return gallery;
}

/** Shows the first `count` items, and all of them once the button is pressed. */
function folded(items, count, button, noun, show) {
  const first = show(items.slice(0, count));
  button.hidden = items.length <= count;
  button.textContent = `Show all ${items.length} ${noun}`;
  button.onclick = () => {
    const added = show(items)[first.length];
    button.hidden = true;
    (added.querySelector("button, figure") ?? added).focus();
  };
}

// Along each code

const WINDOW = 64;

function codeRow(code) {
  const gallery = make("div", { className: "gallery" });
  const show = (places) => fill(gallery, places.map((place) => tile(place, [reading(code, place)])));
  const last = Math.max(names.length - WINDOW, 0);
  const slider = make("input", { type: "range", max: last, value: 0 });
  slider.ariaLabel = `Position along ${titleOf(code)}`;
  const position = make("div", { className: "position", hidden: true }, "low", slider, "high");
  const button = make("button", { ariaExpanded: "false" }, "All in order");
  let ordered;
  slider.oninput = () => show(ordered.slice(slider.valueAsNumber, slider.valueAsNumber + WINDOW));
  slider.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    slider.valueAsNumber += step * WINDOW;
    slider.oninput();
  };
  button.onclick = () => {
    ordered ??= [...names.keys()].sort((a, b) => valueOf(code, a) - valueOf(code, b));
    position.hidden = !position.hidden;
    button.ariaExpanded = String(!position.hidden);
    if (position.hidden) show(code.strip);
    else slider.oninput();
  };
  show(code.strip);
  const map = code.map ? [make("img", { src: code.map, alt: `Where code ${code.code} acts` })] : [];
  const title = make("h3", {}, `Code ${code.code} `, make("span", {}, code.title));
  const heading = make("div", { className: "heading" }, ...map, title, button);
  return make("article", { className: "panel code" }, heading, position, gallery);
}

function showCodes() {
  const plain = (text) => text.normalize("NFKC").toLowerCase().trim();
  const query = plain(byId("search").value);
  const matches = codes.filter(
    (code) => plain(code.title).includes(query) || query.replace(/^code\s*/, "") === `${code.code}`,
  );
  byId("no-code").textContent = matches.length ? "" : "No code has that name or number.";
  folded(matches, 8, byId("more-codes"), "codes", (some) => {
    const rows = some.map((code) => (code.row ??= codeRow(code)));
    byId("strips").replaceChildren(...rows);
    return rows;
  });
}

// What colours the scatter

const PALETTE = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8e6bd6", "#a3a300"];
const GREY = "#8a8f99";
const ramp = (share) => `hsl(${265 - 215 * share} 70% ${42 + 10 * share}%)`;

/** Each has `colour(place)`, a `legend` of [colour, text], and `group(place)`, −1 if unknown. */
function byAmount(amounts) {
  const sorted = sample.map((place) => amounts[place]).filter(Number.isFinite).sort((a, b) => a - b);
  const edges = [0, 1, 2, 3, 4, 5, 6].map((step) => sorted[Math.round((step / 6) * (sorted.length - 1))]);
  const starts = [...new Set(edges.slice(0, -1))].filter(Number.isFinite);
  const groups = amounts.map((amount) =>
    Number.isFinite(amount) ? Math.max(starts.findLastIndex((start) => start <= amount), 0) : -1,
  );
  const shade = (group) => (group < 0 ? GREY : ramp(group / Math.max(starts.length - 1, 1)));
  const legend = starts.map((start, group) => [shade(group), `from ${Number(start.toPrecision(6))}`]);
  if (groups.includes(-1)) legend.push([GREY, "no label"]);
  return { legend, group: (place) => groups[place], colour: (place) => shade(groups[place]) };
}

function byLabel({ values, of }) {
  if (values.length > PALETTE.length && values.every((value) => Number.isFinite(Number(value)))) {
    return byAmount(of.map((value) => Number(values[value])));
  }
  const counts = values.map(() => 0);
  for (const place of sample) if (of[place] >= 0) counts[of[place]] += 1;
  const common = [...values.keys()].sort((a, b) => counts[b] - counts[a]).slice(0, PALETTE.length);
  common.sort((a, b) => a - b);
  const legend = common.map((value, rank) => [PALETTE[rank], values[value]]);
  const rest = [values.length > common.length && "other", of.includes(-1) && "no label"].filter(Boolean);
  if (rest.length) legend.push([GREY, rest.join(", or ")]);
  const group = (place) => common.indexOf(of[place]);
  return { legend, group, colour: (place) => PALETTE[group(place)] ?? GREY };
}

const colourings = [
  ...labels.map((label) => [label.name, () => byLabel(label)]),
  ["nothing", () => ({ legend: [], colour: () => PALETTE[0] })],
  ...(misfits ? [["the model's error", () => byAmount(misfits)]] : []),
];

/** The share of a code's variance that lies between the groups. */
function separation(code, group) {
  const sums = new Map();
  let [count, total, squares] = [0, 0, 0];
  for (const place of sample) {
    const [key, value] = [group(place), valueOf(code, place)];
    if (key < 0) continue;
    const [size, sum] = sums.get(key) ?? [0, 0];
    sums.set(key, [size + 1, sum + value]);
    [count, total, squares] = [count + 1, total + value, squares + value ** 2];
  }
  const between = [...sums.values()].reduce((all, [size, sum]) => all + sum ** 2 / size, 0);
  const offset = total ** 2 / count;
  return code.step ? (between - offset) / (squares - offset) || 0 : 0;
}

// The scatter

const plot = byId("plot");
const pen = plot.getContext("2d");
const MARGIN = { left: 52, bottom: 42, other: 12 };
const loaded = new Map();
let colouring, points, chosen, isQueued;

const axes = () => [codes[byId("across").selectedIndex], codes[byId("up").selectedIndex]];

function redraw() {
  if (!isQueued) requestAnimationFrame(draw);
  isQueued = true;
}

function scale(code, from, to) {
  const values = sample.map((place) => valueOf(code, place));
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const pad = (most - least) * 0.04 || 1;
  const [low, high] = [least - pad, most + pad];
  const power = 10 ** Math.floor(Math.log10((high - low) / 7));
  const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (power * factor) <= 8);
  const first = Math.ceil(low / step);
  const ticks = Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step);
  return { ticks, at: (value) => from + ((value - low) / (high - low)) * (to - from) };
}

function drawAxes(x, y, width, height) {
  const style = getComputedStyle(plot);
  const [left, bottom] = [MARGIN.left, height - MARGIN.bottom];
  Object.assign(pen, { font: `13px ${style.fontFamily}`, textAlign: "center", textBaseline: "middle" });
  pen.fillStyle = style.getPropertyValue("--rule");
  for (const tick of x.ticks) pen.fillRect(x.at(tick), MARGIN.other, 1, bottom - MARGIN.other);
  for (const tick of y.ticks) pen.fillRect(left, y.at(tick), width - left - MARGIN.other, 1);
  pen.fillStyle = style.getPropertyValue("--muted");
  for (const tick of x.ticks) pen.fillText(figure(tick), x.at(tick), bottom + 12);
  for (const tick of y.ticks) pen.fillText(figure(tick), left - 16, y.at(tick), 30);
  const [across, up] = axes().map(titleOf);
  pen.fillText(across, (left + width) / 2, height - 9, width - left);
  pen.save();
  pen.rotate(-Math.PI / 2);
  pen.fillText(up, -bottom / 2, 9, bottom);
  pen.restore();
}

function drawDots() {
  pen.globalAlpha = points.length > 500 ? 0.65 : 0.9;
  const radius = points.length > 500 ? Math.min(plot.clientWidth / 200, 2.8) : 4.5;
  for (const { place, x, y } of points) {
    pen.fillStyle = colouring.colour(place);
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.fill();
  }
  pen.globalAlpha = 1;
}

/** One picture for each cell of a grid. Only these can then be pointed at. */
function drawPictures(width, height) {
  const [wide, high] = getComputedStyle(plot).getPropertyValue("--aspect").split("/").map(Number);
  const unit = (width > 600 ? 52 : 36) / Math.max(wide, high);
  const [across, down] = [width - MARGIN.left - MARGIN.other, height - MARGIN.bottom - MARGIN.other];
  const [w, h] = [across / Math.round(across / (wide * unit)), down / Math.round(down / (high * unit))];
  const middle = (at, start, size) => start + (Math.floor((at - start) / size) + 0.5) * size;
  const cells = new Map();
  for (const point of points) {
    const [x, y] = [middle(point.x, MARGIN.left, w), middle(point.y, MARGIN.other, h)];
    if (!cells.has(`${x} ${y}`)) cells.set(`${x} ${y}`, { place: point.place, x, y });
  }
  points = [...cells.values()];
  const border = colouring.legend.length ? 3 : 1;
  for (const { place, x, y } of points) {
    if (!loaded.has(place)) loaded.set(place, make("img", { onload: redraw, src: thumbnails[place] }));
    pen.fillStyle = colouring.colour(place);
    if (colouring.legend.length) pen.fillRect(x - w / 2 + 1, y - h / 2 + 1, w - 2, h - 2);
    pen.drawImage(loaded.get(place), x - w / 2 + border, y - h / 2 + border, w - 2 * border, h - 2 * border);
  }
}

function draw() {
  isQueued = false;
  const [width, height] = [plot.clientWidth, plot.clientHeight];
  [plot.width, plot.height] = [width * devicePixelRatio, height * devicePixelRatio];
  pen.scale(devicePixelRatio, devicePixelRatio);
  const [across, up] = axes();
  const x = scale(across, MARGIN.left, width - MARGIN.other);
  const y = scale(up, height - MARGIN.bottom, MARGIN.other);
  points = sample.map((place) => ({ place, x: x.at(valueOf(across, place)), y: y.at(valueOf(up, place)) }));
  drawAxes(x, y, width, height);
  if (byId("as-pictures").checked) drawPictures(width, height);
  else drawDots();
  const marked = points.find((point) => point.place === chosen);
  if (marked) {
    Object.assign(pen, { strokeStyle: getComputedStyle(plot).color, lineWidth: 2 });
    pen.beginPath();
    pen.arc(marked.x, marked.y, 8, 0, 2 * Math.PI);
    pen.stroke();
  }
}

/** Chooses the point of the lowest finite cost. */
function choose(cost) {
  const best = points.reduce((a, b) => (cost(b) < cost(a) ? b : a));
  if (cost(best) === Infinity) return;
  chosen = best.place;
  describe(chosen, ...axes().map((code) => reading(code, chosen)));
  redraw();
}

plot.onpointermove = plot.onpointerdown = ({ offsetX, offsetY }) =>
  choose(({ x, y }) => {
    const distance = Math.hypot(x - offsetX, y - offsetY);
    return distance < 30 ? distance : Infinity;
  });

plot.onkeydown = (event) => {
  const way = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  if (!way) return;
  event.preventDefault();
  const from = points.find((point) => point.place === chosen);
  choose(({ x, y }) => {
    if (!from) return Math.hypot(x - plot.clientWidth / 2, y - plot.clientHeight / 2);
    const ahead = (x - from.x) * way[0] + (y - from.y) * way[1];
    const aside = Math.abs((x - from.x) * way[1] + (y - from.y) * way[0]);
    return ahead > 0 ? Math.abs(ahead - (event.shiftKey ? 60 : 0)) + 2 * aside : Infinity;
  });
};

function recolour() {
  colouring = colourings[byId("colour").selectedIndex][1]();
  const key = (background) => make("i", { style: `background: ${background}` });
  byId("legend").replaceChildren(...colouring.legend.map(([colour, text]) => make("li", {}, key(colour), text)));
  byId("best").hidden = !colouring.group || codes.length < 3;
  redraw();
}

function chooseBestCodes() {
  const shares = codes.map((code) => separation(code, colouring.group));
  const [first, second] = [...codes.keys()].sort((a, b) => shares[b] - shares[a]);
  [byId("across").selectedIndex, byId("up").selectedIndex] = [first, second];
  redraw();
}

// Start

byId("search").oninput = showCodes;
showCodes();

for (const [id, start] of [["across", 0], ["up", Math.min(1, codes.length - 1)]]) {
  byId(id).append(...codes.map((code) => new Option(titleOf(code))));
  byId(id).selectedIndex = start;
  byId(id).onchange = redraw;
}
byId("colour").append(...colourings.map(([name]) => new Option(name)));
byId("colour").onchange = recolour;
byId("as-pictures").onchange = redraw;
byId("best").onclick = chooseBestCodes;
new ResizeObserver(redraw).observe(plot);
matchMedia("(prefers-color-scheme: dark)").onchange = redraw;
recolour();

if (content.worst.length) {
  folded(content.worst, 40, byId("more-fits"), "worst fits", (some) => {
    const tiles = some.map(([place, src]) => {
      const caption = make("figcaption", {}, make("b", {}, misfits[place].toFixed(1)), ` ${names[place]}`);
      return tile(place, [], make("img", { src, alt: "Its reconstruction" }), caption);
    });
    fill(byId("fits"), tiles);
    return tiles;
  });
}

folded(content.groups, 24, byId("more-groups"), "groups", (some) => {
  const galleries = some.map(([size, places]) => {
    const tiles = places.map((place) => tile(place, [], make("figcaption", {}, names[place])));
    const gallery = fill(make("div", { className: "panel gallery" }), tiles);
    if (size > places.length) gallery.append(make("small", {}, `and ${size - places.length} more`));
    return gallery;
  });
  byId("groups").replaceChildren(...galleries);
  return galleries;
});
