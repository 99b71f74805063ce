// The chosen picture. Only a click, a tap or a key chooses, so the pointer can travel to the panel.

const detail = byId("detail");
const SIMILAR_IN_THE_PANEL = 8;
const SIMILAR_IN_THE_SECTION = 48;
let described, opener;

function describe(place, ...facts) {
  const known = labels.filter((label) => label.of[place] >= 0);
  if (misfits) facts.push(`error ${misfits[place]}`);
  facts.push(...known.map((label) => `${label.name}: ${label.values[label.of[place]]}`));
  described = place;
  detail.querySelector("img").src = thumbnails[place];
  detail.querySelector("b").textContent = names[place];
  detail.querySelector("small").textContent = facts.filter(Boolean).join(" · ").replaceAll("\n", " · ");
  byId("detail-mark").replaceChildren(markBox(names[place]), "Mark");
  const nearest = similarTo(place, SIMILAR_IN_THE_PANEL).map((other) => {
    const button = make("button", { title: names[other] }, make("img", { src: thumbnails[other], alt: names[other] }));
    button.onclick = () => {
      describe(other);
      byId("nearest").firstChild.focus();
    };
    return button;
  });
  byId("nearest").replaceChildren(...nearest);
  if (!detail.contains(document.activeElement)) opener = document.activeElement;
  detail.hidden = false;
}

function closeDetail() {
  if (detail.contains(document.activeElement)) opener?.focus({ preventScroll: true });
  detail.hidden = true;
}

/** Space marks the chosen picture, and Enter shows those like it. */
function onChosenKey(event, place) {
  if (event.key === " ") setMarks([names[place]], !marks.has(names[place]));
  else if (event.key === "Enter") goToSimilar(place);
  else return;
  event.preventDefault();
}

// Galleries

function tile(place, facts = [], ...under) {
  const image = make("img", { src: thumbnails[place], alt: names[place] });
  const box = markBox(names[place], { tabIndex: -1 });
  const element = make("figure", { tabIndex: -1, title: names[place] }, image, box, ...under);
  // Not on a focus that the pointer gave: the panel could open under it, and take the click.
  element.onfocus = () => element.matches(":focus-visible") && describe(place, ...facts);
  element.onclick = (event) => event.target !== box && describe(place, ...facts);
  element.onkeydown = (event) => event.target === element && onChosenKey(event, place);
  return element;
}

/** The tiles are one stop for Tab. The arrow keys move among them. */
function fill(gallery, tiles) {
  gallery.replaceChildren(...tiles);
  if (tiles.length) tiles[0].tabIndex = 0;
  gallery.onkeydown = (event) => {
    const at = tiles.indexOf(event.target.closest("figure"));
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
  const isOpen = recall(button.id, false);
  const first = show(isOpen ? items : items.slice(0, count));
  button.hidden = isOpen || items.length <= count;
  button.textContent = `Show all ${items.length} ${noun}`;
  button.onclick = () => {
    const added = show(items)[first.length];
    button.hidden = true;
    remember(button.id, true);
    (added.querySelector("button, figure") ?? added).focus();
  };
}

// Along each control

const WINDOW = 64;

function codeRow(code) {
  const gallery = make("div", { className: "gallery" });
  const last = Math.max(names.length - WINDOW, 0);
  const before = recall(`code ${code.code}`, null);
  const slider = make("input", { type: "range", max: last, value: before ?? 0 });
  slider.ariaLabel = `Position along ${titleOf(code)}`;
  const position = make("div", { className: "position", hidden: before === null }, "low", slider, "high");
  const button = make("button", {}, "All in order");
  let ordered;
  function show() {
    let places = code.strip;
    if (!position.hidden) {
      ordered ??= [...names.keys()].sort((a, b) => valueOf(code, a) - valueOf(code, b));
      places = ordered.slice(slider.valueAsNumber, slider.valueAsNumber + WINDOW);
    }
    button.ariaExpanded = String(!position.hidden);
    fill(gallery, places.map((place) => tile(place, [reading(code, place)])));
  }
  slider.oninput = () => {
    remember(`code ${code.code}`, position.hidden ? null : slider.valueAsNumber);
    show();
  };
  slider.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    slider.valueAsNumber += step * WINDOW;
    slider.oninput();
  };
  button.onclick = () => {
    position.hidden = !position.hidden;
    slider.oninput();
  };
  show();
  const map = code.map ? [make("img", { src: code.map, alt: `Where control ${code.code} acts` })] : [];
  const name = make("span", {}, code.title, code.is_model_labelled ? " (model-labelled)" : "");
  const title = make("h3", {}, `Control ${code.code} `, name, make("small", {}, code.description));
  const save = sheetButton(gallery, 16, `code-${code.code}`, () => `${titleOf(code)}, from low to high`);
  const heading = make("div", { className: "heading" }, ...map, title, button, save);
  return make("article", { className: "panel code" }, heading, position, gallery);
}

function showCodes() {
  const plain = (text) => text.normalize("NFKC").toLowerCase().trim();
  const query = plain(byId("search").value);
  const matches = codes.filter(
    (code) => plain(`${code.title} ${code.description}`).includes(query) || query.replace(/^(code|control)\s*/, "") === `${code.code}`,
  );
  byId("no-code").textContent = matches.length ? "" : "No control has that name, description or number.";
  folded(matches, 8, byId("more-codes"), "controls", (some) => {
    const rows = some.map((code) => (code.row ??= codeRow(code)));
    byId("strips").replaceChildren(...rows);
    return rows;
  });
}

// Similar pictures

/** Those like the picture at this place, or else like the one given with --like. */
function showSimilar(place) {
  const query = place >= 0
    ? { name: names[place], thumbnail: thumbnails[place], places: similarTo(place, SIMILAR_IN_THE_SECTION) }
    : content.like;
  byId("similar-found").hidden = !query?.places.length;
  byId("back-to-like").hidden = !content.like || query === content.like;
  if (!query) return;
  byId("query").src = query.thumbnail;
  byId("query-name").textContent = query.name;
  fill(byId("similar-pictures"), query.places.map((other) => tile(other)));
}

function goToSimilar(place) {
  remember(`similar ${content.like?.name}`, names[place] ?? null);
  showSimilar(place);
  byId("similar-pictures").firstChild?.focus({ preventScroll: true });
  byId("similar").scrollIntoView();
  detail.hidden = true;
}

// Lists of pictures to weed out: { pictured: [[place, note]], named: [[name, note]], unlisted }

const namesIn = ({ pictured, named }) => [...pictured.map(([place]) => names[place]), ...named.map(([name]) => name)];

function nameList({ named, unlisted }) {
  const items = named.map(([name, note]) => make("li", {}, make("label", {}, markBox(name), name), make("small", {}, note)));
  if (unlisted) items.push(make("li", {}, make("small", {}, `browse --json lists ${unlisted} more.`)));
  return make("ul", { className: "names" }, ...items);
}

function listPanel(list) {
  const tiles = list.pictured.map(([place, note]) =>
    tile(place, [note], make("figcaption", {}, make("b", {}, names[place]), make("br"), note)),
  );
  const panel = make("div", { className: "panel" }, fill(make("div", { className: "gallery named" }), tiles));
  if (list.named.length) {
    const more = make("details", {}, make("summary", {}, `and ${list.named.length + list.unlisted} more`));
    more.addEventListener("toggle", () => more.append(nameList(list)), { once: true });
    panel.append(more);
  }
  return panel;
}

function showWorstFits() {
  const gallery = byId("fits");
  folded(content.worst, 40, byId("more-fits"), "worst fits", (some) => {
    const tiles = some.map(([place, src]) => {
      const words = make("figcaption", {}, make("b", {}, misfits[place].toFixed(1)), ` ${names[place]}`);
      return tile(place, [], make("img", { src, alt: "Its reconstruction" }), words);
    });
    fill(gallery, tiles);
    return tiles;
  });
  byId("fits-actions").append(sheetButton(gallery, 10, "worst-fits", () => "Worst fits, above their reconstructions"));
}

function showDuplicates() {
  const spare = () => content.groups.flatMap((group) => namesIn(group).slice(1));
  if (content.identical.length) byId("groups-actions").append(markAllButton("Mark identical copies", () => content.identical));
  byId("groups-actions").append(markAllButton("Mark all but the first of each group", spare));
  folded(content.groups, 24, byId("more-groups"), "groups", (some) => {
    const panels = some.map(listPanel);
    byId("groups").replaceChildren(...panels);
    return panels;
  });
}

function showUnusable() {
  for (const [kind, list] of [...Object.entries(content.unusable), ["skipped", content.skipped]]) {
    const section = byId(kind);
    if (!section) continue;
    section.querySelector(".heading").append(markAllButton("Mark all", () => namesIn(list)));
    section.append(list.pictured.length ? listPanel(list) : make("div", { className: "panel" }, nameList(list)));
  }
}
