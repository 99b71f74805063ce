// What the explorer and the exported page have in common.

import { keepAddress, readAddress } from "./address.js";
import { setUpControls } from "./controls.js";
import { Places } from "./places.js";
import { setUpPointing } from "./pointing.js";
import { Previews } from "./previews.js";
import { Store } from "./store.js";

/**
 * Builds the page and returns its store. `drawPreviews` is the `draw` of `Previews`;
 * `decorate(store, control, row)` may add to a control's row.
 */
export function setUpPage(model, drawPreviews, { decorate = () => {}, drawsQuickly = false } = {}) {
  document.getElementById("title").textContent = model.title;
  document.getElementById("facts").textContent = model.facts.join(" · ");
  document.body.classList.toggle("crisp", model.crisp);
  document.body.style.setProperty("--aspect", model.aspect);

  const store = new Store(model, readAddress(model));
  const previews = new Previews(store, drawPreviews);
  const places = new Places(model, previews, drawsQuickly);
  // First, so that a step is in the history before any other part can answer it with a change.
  keepAddress(store);
  setUpPointing(store, places);
  setUpControls(store, previews, places, (control, row) => decorate(store, control, row));

  const reset = document.getElementById("reset");
  reset.addEventListener("click", () => store.update({ codes: store.state.base, shifts: [] }, { isStep: true }));
  store.watch(({ codes, base, shifts }) => reset.setAttribute("aria-disabled", String(codes) === String(base) && !shifts.length));
  return store;
}

export function showCaption(text) {
  const caption = document.getElementById("caption");
  if (caption.textContent !== text) caption.textContent = text;
}

/** What to do next, for a picture without a map over it. */
export function guidance(store) {
  const { lit, place } = store.state;
  if (lit !== null) return `The light shows where ${store.labelOf(lit)} acts.`;
  return place ? "Move a slider, or point somewhere else." : "Click or tap a place to get its controls.";
}

export function save(name, href) {
  Object.assign(document.createElement("a"), { href, download: name }).click();
}
