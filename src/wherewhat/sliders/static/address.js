// The state in the address, after the #: it survives a reload, and the history undoes it.

import { showMessage } from "./message.js";
import { isSliding } from "./row.js";
import { defaultState, presentName, rounded } from "./store.js";

const FORMAT_VERSION = 1;
// Browsers refuse more than a few history changes a second.
const MILLISECONDS_BETWEEN_WRITES = 350;

function written(store) {
  const { codes, shifts, base, seed, second, place, chosen, overlay, view, across, down } = store.state;
  const photo = store.state.photo ?? store.state.missingPhoto;
  const fields = {
    v: FORMAT_VERSION,
    codes,
    base: String(base) === String(codes) ? null : base,
    ...{ seed, photo, second, place, chosen, overlay, view, across, down },
  };
  const given = Object.entries(fields).filter(([, value]) => value !== null);
  // Encoded as the browser would, or the address would never seem to be up to date.
  const moved = new URLSearchParams(shifts.map(([name, amount]) => ["shift", `${amount},${name},${store.idOf(name) ?? ""}`]));
  return `#${[...given.map((field) => field.join("=")), String(moved)].filter(Boolean).join("&")}`;
}

/** The state that the address describes. Whatever does not fit this model takes its default. */
export function readAddress(model, taught = model.taught) {
  const fields = new URLSearchParams(location.hash.slice(1));
  const defaults = defaultState(model);
  if (!fields.has("codes")) return defaults;

  const count = model.codes.length;
  const isValue = (value) => Math.abs(value) <= model.largest_code;
  const vector = (key, length = count, fits = isValue) => {
    const values = fields.get(key)?.split(",").map(Number);
    return values?.length === length && values.every(fits) ? values.map(rounded) : null;
  };
  const whole = (key, end) =>
    /^\d+$/.test(fields.get(key)) && Number(fields.get(key)) < end ? Number(fields.get(key)) : null;
  const choice = (key, known) => known.find((value) => value === fields.get(key)) ?? defaults[key];

  const codes = vector("codes");
  if (!codes || Number(fields.get("v")) > FORMAT_VERSION) {
    showMessage("That address was made for another model or version, so this is a new start.");
    return defaults;
  }
  const [across, down] = [whole("across", count), whole("down", count)];
  const photo = /^\w+$/.exec(fields.get("photo") ?? "")?.[0] ?? null;
  const shifts = fields.getAll("shift").map((text) => text.split(","))
    .map(([amount, name, id]) => [presentName(taught, name, id), Number(amount)]);
  return {
    ...defaults,
    ...(across !== null && down !== null && across !== down && { across, down }),
    codes,
    shifts: shifts.filter(([name, amount]) => name && isValue(amount)),
    base: vector("base") ?? codes,
    seed: whole("seed", 2 ** 31),
    photo,
    second: vector("second"),
    place: vector("place", 2, (share) => share >= 0 && share <= 1),
    chosen: whole("chosen", count) ?? defaults.chosen,
    overlay: choice("overlay", model.has_masks ? ["mask", "change"] : ["change"]),
    view: choice("view", [count > 1 && "grid", photo && "photograph"].filter(Boolean)),
  };
}

export function keepAddress(store) {
  let latest = written(store);
  let timer = null;
  const url = (address) => new URL(address, location.href);
  const flush = () => latest !== location.hash && history.replaceState(history.state, "", url(latest));
  const flushSoon = () => {
    timer = null;
    if (latest === location.hash) return;
    if (!isSliding()) flush(); // it would take longer than drawing the picture
    timer = setTimeout(flushSoon, MILLISECONDS_BETWEEN_WRITES);
  };

  const undoButton = document.getElementById("undo");
  // Further back, the history holds other pages.
  const undo = () => history.state?.isStep && history.back();

  store.watch((_, isStep) => {
    const address = written(store);
    if (isStep && address !== latest) {
      flush();
      history.pushState({ isStep }, "", url(address));
    }
    latest = address;
    if (timer === null) flushSoon();
    // Not `disabled`, which would drop the keyboard's focus.
    undoButton.setAttribute("aria-disabled", !history.state?.isStep);
  });
  // The end of a drag is written at once, in case a reload follows.
  document.addEventListener("pointerup", flush);
  addEventListener("popstate", () => store.update(readAddress(store.model, store.state.taught)));
  undoButton.addEventListener("click", undo);
  document.addEventListener("keydown", (event) => {
    const isTyping = event.target.matches("[type=text], [type=search]");
    if (isTyping || event.key.toLowerCase() !== "z" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    if (event.shiftKey) history.forward();
    else undo();
  });
}
