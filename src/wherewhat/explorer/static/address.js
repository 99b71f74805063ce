// The state in the address, after the #: it survives a reload, and can be bookmarked.

import { showMessage } from "./message.js";
import { defaultState, rounded, sameCodes } from "./store.js";

const FORMAT_VERSION = 1;
// Browsers refuse more than a few history changes a second.
const MILLISECONDS_BETWEEN_WRITES = 350;

function written(state) {
  const { codes, base, seed, second, chosen, overlay, view, across, down } = state;
  const fields = {
    v: FORMAT_VERSION,
    codes,
    base: sameCodes(base, codes) ? null : base,
    ...{ seed, second, chosen, overlay, view, across, down },
  };
  const given = Object.entries(fields).filter(([, value]) => value !== null);
  return `#${given.map((field) => field.join("=")).join("&")}`;
}

/** The state that the address describes. Whatever does not fit this model takes its default. */
export function readAddress(model) {
  const fields = new URLSearchParams(location.hash.slice(1));
  const defaults = defaultState(model);
  if (!fields.has("codes")) return defaults;

  const count = model.codes.length;
  const vector = (key) => {
    const values = fields.get(key)?.split(",").map(Number);
    const fits = values?.length === count && values.every((v) => Math.abs(v) <= model.largest_code);
    return fits ? values.map(rounded) : null;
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
  return {
    ...defaults,
    ...(across !== null && down !== null && across !== down && { across, down }),
    codes,
    base: vector("base") ?? codes,
    seed: whole("seed", 2 ** 31),
    second: vector("second"),
    chosen: whole("chosen", count) ?? defaults.chosen,
    overlay: choice("overlay", model.has_masks ? ["mask", "change"] : ["change"]),
    view: choice("view", count > 1 ? ["grid"] : []),
  };
}

export function keepAddress(store) {
  let latest = written(store.state);
  let timer = null;
  const flush = () => latest !== location.hash && history.replaceState(null, "", latest);
  const flushSoon = () => {
    timer = null;
    if (latest === location.hash) return;
    flush();
    timer = setTimeout(flushSoon, MILLISECONDS_BETWEEN_WRITES);
  };

  store.watch((state, isStep) => {
    const address = written(state);
    if (isStep && address !== latest) {
      flush();
      history.pushState(null, "", address);
    }
    latest = address;
    if (timer === null) flushSoon();
  });
  // The end of a drag is written at once, in case a reload follows.
  document.addEventListener("pointerup", flush);
  addEventListener("popstate", () => store.update(readAddress(store.model)));
}
