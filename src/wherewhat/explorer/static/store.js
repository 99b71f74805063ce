// The page's state. Every part draws itself from it, and changes it only through `update`.

/** As the address holds them, so that a reload shows exactly the same picture. */
export const rounded = (value) => Math.round(value * 1000) / 1000;

export const sameCodes = (a, b) => a.every((value, code) => value === b[code]);

export function defaultState(model) {
  const [first, second = first] = model.codes.map((entry) => entry.code);
  const codes = model.first_sample.map(rounded);
  return {
    codes,
    base: codes, // the picture started from
    seed: 0, // of that picture, or null if it is not a sample
    second: null, // the picture that attributes are taken from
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
    this.state = { ...state, names: model.names };
  }

  /** Call `listener(state, isStep)` now, and after each change. */
  watch(listener) {
    this.#listeners.push(listener);
    listener(this.state, false);
  }

  /** A step is a change that the browser's Back button undoes. */
  update(changes, { isStep = false } = {}) {
    this.state = { ...this.state, ...changes };
    for (const listener of this.#listeners) listener(this.state, isStep);
  }

  /** `values` maps code numbers to their new values. */
  setCodes(values, options) {
    const codes = this.state.codes.map((old, code) => rounded(values[code] ?? old));
    this.update({ codes }, options);
  }

  namesOf(code) {
    return this.state.names.filter(({ codes }) => codes.includes(code)).map(({ name }) => name);
  }

  labelOf(code) {
    return this.namesOf(code).join(", ") || `code ${code}`;
  }
}
