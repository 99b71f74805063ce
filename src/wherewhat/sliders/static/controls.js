// The list of controls: those at the place pointed at, those searched for, or the strongest.

import { showMessage } from "./message.js";
import { buildRow, isSliding, showEnds } from "./row.js";
import { isCode, rounded } from "./store.js";

const SHOWN_AT_FIRST = 12;
// Previews wait for the sliders to rest, so that they never delay the large picture.
const MILLISECONDS_OF_REST = 300;

const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().trim();
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** `decorate(control, row)` may add to each row, once. */
export function setUpControls(store, previews, places, decorate) {
  const { codes: entries } = store.model;
  const byId = (id) => document.getElementById(id);
  const [list, fold, more, search] = ["active", "dead", "more", "search"].map(byId);
  const codesThat = (active) => entries.filter((entry) => entry.active === active).map(({ code }) => code);
  const [live, dead] = [codesThat(true), codesThat(false)];
  const usable = () => [...store.state.taught.map(({ name }) => name), ...live];
  const watchPreviews = keepPreviews(store, previews);
  const rows = new Map();
  const isFirstSample = () => String(store.drawn()) === String(store.model.first_sample.map(rounded));
  let showsAll = live.length <= 2 * SHOWN_AT_FIRST;

  function rowOf(control) {
    if (!rows.has(control)) {
      const row = buildRow(store, control);
      const { ends } = store.entryOf(control);
      if (ends && isFirstSample()) showEnds(row, ends);
      decorate(control, row);
      watchPreviews(control, row);
      rows.set(control, row);
    }
    if (!isCode(control)) rows.get(control).dataset.id = store.idOf(control);
    return rows.get(control);
  }

  function fill(holder, controls) {
    const wanted = controls.map(rowOf);
    // Rows that stay are not moved, which would drop the keyboard's focus.
    for (const row of [...holder.children]) if (!wanted.includes(row)) row.remove();
    for (const [index, row] of wanted.entries()) {
      if (holder.children[index] !== row) holder.insertBefore(row, holder.children[index] ?? null);
    }
  }

  /** If the focused row goes, the focus passes to a renamed control's new row, or to the first. */
  function keepingFocus(rearrange) {
    const focused = document.activeElement;
    const before = focused.closest(".code");
    rearrange();
    if (!before || document.activeElement === focused) return;
    const { id } = before.dataset;
    const renamed = id && list.querySelector(`[data-id="${id}"] .name`);
    (focused.isConnected ? focused : (renamed || list.querySelector("[type=range]") || search)).focus();
  }

  function show(title, hint, shown, folded = [], rest = 0) {
    const isLabelled = [...store.state.names, ...store.state.taught].some((entry) => entry.model_labelled);
    byId("controls-title").textContent = title;
    byId("codes-hint").textContent = hint + (isLabelled ? " Some names are model-labelled." : "");
    keepingFocus(() => {
      fill(list, shown);
      fill(fold.querySelector("ul"), folded);
    });
    fold.hidden = folded.length === 0;
    fold.querySelector("summary").textContent = entries.some((entry) => entry.is_detail)
      ? `${counted(folded.length, "detail code")}, with no meaning alone`
      : `${counted(folded.length, "dead code")}, with little or no effect`;
    Object.assign(more, { hidden: rest === 0, textContent: `Show ${rest} more` });
    list.removeAttribute("aria-busy");
  }

  async function arrange() {
    const { place, query } = store.state;
    byId("everywhere").hidden = !place && !query;
    if (search.value !== query) search.value = query;
    if (plain(query)) {
      const words = (control) => [store.labelOf(control), isCode(control) ? `code ${control}` : "", store.entryOf(control).description];
      const matches = (control) => plain(words(control).join(" ")).includes(plain(query));
      const [found, folded] = [usable().filter(matches), dead.filter(matches)];
      fold.open ||= found.length === 0 && folded.length > 0;
      const total = found.length + folded.length;
      show("Found", total ? `${counted(total, "control")} with that name, description or number.` : "No control has that name, description or number.", found, folded);
    } else if (place) {
      list.setAttribute("aria-busy", "true");
      const found = await places.controlsAt(place, usable()).catch((error) => showMessage(error.message) ?? []);
      if (String(store.state.place) !== String(place) || store.state.query !== query) return;
      const hint = found.length ? "The small pictures show each slider’s two ends." : "No control changes this place. Try another.";
      show("At this place", hint, found);
    } else {
      // A name is the user's own sign that a code matters.
      const shown = usable().filter((c) => showsAll || !isCode(c) || live.indexOf(c) < SHOWN_AT_FIRST || store.namesOf(c).length);
      const order = store.state.taught.length ? "Taught controls, then the strongest." : "Strongest first.";
      show("Controls", `${order} Point at one to light its place.`, shown, dead, usable().length - shown.length);
    }
  }

  byId("collapsed").hidden = live.length > 0;
  search.addEventListener("input", () => store.update({ query: search.value, lit: null }));
  byId("everywhere").addEventListener("click", () => {
    store.update({ place: null, query: "" });
    list.querySelector("[type=range]")?.focus({ preventScroll: true });
  });
  more.addEventListener("click", () => {
    const first = usable().find((control) => !list.contains(rows.get(control) ?? null));
    showsAll = true;
    arrange();
    rowOf(first).querySelector("[type=range]").focus();
  });
  store.watchOnly(({ place, query, names, taught, base }) => [String(place), query, names, taught, String(base)], arrange);
  store.watchOnly(({ place }) => [String(place)], () => scrollY > 0 && byId("controls-title").scrollIntoView({ block: "nearest" }));
}

/** Redraws the previews of the rows on the screen. Returns the function that adds a row. */
function keepPreviews(store, previews) {
  const controls = new Map();
  const visible = new Set();
  let timer = null;
  let round = 0;
  let hasFailed = false;

  async function redraw(own) {
    if (isSliding()) return redrawAfter(MILLISECONDS_OF_REST);
    for (const row of [...visible]) {
      // A failure is left to the large picture to report.
      const urls = await previews.endsOf(controls.get(row), store.shownPhoto()).catch(() => null);
      if (own !== round) return;
      hasFailed = !urls;
      if (hasFailed) return;
      showEnds(row, urls);
    }
  }

  function redrawAfter(milliseconds) {
    hasFailed = false;
    clearTimeout(timer);
    timer = setTimeout(redraw, milliseconds, ++round);
  }

  const observer = new IntersectionObserver((changes) => {
    for (const { target, isIntersecting } of changes) visible[isIntersecting ? "add" : "delete"](target);
    redrawAfter(0);
  });
  store.watchOnly(({ codes, shifts, taught }) => [codes, shifts, taught], () => {
    for (const row of controls.keys()) row.classList.add("stale");
    redrawAfter(MILLISECONDS_OF_REST);
  });
  // Previews of another picture would mislead, however briefly.
  store.watchOnly(({ base }) => [String(base), store.shownPhoto()], () => {
    for (const row of controls.keys()) for (const image of row.querySelectorAll(".end img")) image.removeAttribute("src");
    redrawAfter(0);
  });
  store.watch(() => hasFailed && redrawAfter(MILLISECONDS_OF_REST));
  return (control, row) => {
    controls.set(row, control);
    observer.observe(row);
  };
}
