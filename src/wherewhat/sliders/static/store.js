// The page's state. Every part draws itself from it, and changes it only through `update`.
// A control is a code, known by its number, or a taught direction, known by its name.

/** As the address holds them, so that a reload shows exactly the same picture. */
export const rounded = (value) => Math.round(value * 1000) / 1000;

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export const isCode = (control) => typeof control === "number";

/**
 * The name that a taught control has now. Its `id` stands for its direction, and so outlasts a
 * change of name; two controls may share one.
 */
export function presentName(taught, name, id) {
  const same = taught.filter((control) => control.id === id).map((control) => control.name);
  return same.length === 0 || same.includes(name) ? name : same[0];
}

export function defaultState(model) {
  const [first, second = first] = model.codes.toSorted((a, b) => b.active - a.active).map(({ code }) => code);
  const codes = model.first_sample.map(rounded);
  return {
    codes,
    shifts: [], // [name, amount] for each taught control that has been moved
    base: codes, // the picture started from
    seed: 0, // of that picture, or null if it is not a sample
    photo: null, // the server's key for it, if it is the user's own
    missingPhoto: null, // that key, while the server lacks the photograph
    second: null, // the picture that codes are taken from
    place: null, // [x, y] from 0 to 1, where the user points
    chosen: first,
    overlay: "off",
    view: "picture",
    across: first,
    down: second,
  };
}

export class Store {
  #listeners = [];

  constructor(model, state) {
    this.model = model;
    // What follows `state` is not in the address. `lit` is the control whose place is shown.
    this.state = { ...state, names: model.names, taught: model.taught, lit: null, query: "", compare: "after", isClose: false };
  }

  /** Call `listener(state, isStep)` now, and after each change. */
  watch(listener) {
    this.#listeners.push(listener);
    listener(this.state, false);
  }

  /** As `watch`, but only when what `select(state)` lists has changed. */
  watchOnly(select, listener) {
    let last = null;
    this.watch((state) => {
      const parts = select(state);
      if (last?.every((part, index) => part === parts[index])) return;
      last = parts;
      listener(state);
    });
  }

  /** A step is a change that Undo, or the browser's Back button, takes back. */
  update(changes, { isStep = false } = {}) {
    this.state = { ...this.state, ...changes };
    for (const listener of this.#listeners) listener(this.state, isStep);
  }

  /** `values` maps code numbers to their new values. */
  setCodes(values, options) {
    const codes = this.state.codes.map((old, code) => rounded(values[code] ?? old));
    this.update({ codes }, options);
  }

  /** The changes of state that put a control at `value`. */
  moved(control, value) {
    const { codes, shifts } = this.state;
    if (isCode(control)) return { codes: codes.with(control, rounded(value)) };
    const others = shifts.filter(([name]) => name !== control);
    return { shifts: rounded(value) ? [...others, [control, rounded(value)]] : others };
  }

  /** What the model's description says of a code. Of a taught control, nothing. */
  entryOf(control) {
    return this.model.codes.find(({ code }) => code === control) ?? {};
  }

  /** Of a taught control. */
  idOf(name) {
    return this.state.taught.find((control) => control.name === name)?.id;
  }

  valueOf(control) {
    const { codes, shifts } = this.state;
    return isCode(control) ? codes[control] : (shifts.find(([name]) => name === control)?.[1] ?? 0);
  }

  /** How far the slider goes, and how far its two previews. */
  limitsOf(control) {
    return isCode(control) ? { slider: this.model.slider_limit, shown: this.model.shown_limit } : this.model.taught_limits;
  }

  /** The codes to draw, with the taught controls added; after `changes`, if there are any. */
  drawn(changes = {}) {
    const { codes, shifts, taught } = { ...this.state, ...changes };
    const amounts = new Map(shifts);
    const shift = (code) => taught.reduce((sum, own) => sum + (amounts.get(own.name) ?? 0) * own.direction[code], 0);
    return codes.map((value, code) => rounded(value + shift(code)));
  }

  /** The key of the user's photograph, while that is on show. */
  shownPhoto() {
    return this.state.view === "photograph" ? this.state.photo : null;
  }

  namesOf(code) {
    return this.state.names.filter(({ codes }) => codes.includes(code));
  }

  /** Such as "smile" or "code 3". The codes of a group are "hair 1/2" and "hair 2/2". */
  labelOf(control) {
    if (!isCode(control)) return control;
    const label = ({ name, codes }) => (codes.length > 1 ? `${name} ${codes.indexOf(control) + 1}/${codes.length}` : name);
    return this.namesOf(control).map(label).join(", ") || `code ${control}`;
  }
}
