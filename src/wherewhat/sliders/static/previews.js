// Small pictures of the present one, with a control at either end.

const MOST_KEPT = 400;

export class Previews {
  #store;
  #draw;
  #kept = new Map();

  /** `draw` takes a list of code vectors and a photograph's key or null, and resolves to a URL for each. */
  constructor(store, draw) {
    this.#store = store;
    this.#draw = draw;
  }

  /** Resolves to two URLs. They do not depend on where that control stands now. */
  endsOf(control, photo = null) {
    const store = this.#store;
    const { shown } = store.limitsOf(control);
    return this.#pictures([-shown, shown].map((value) => store.drawn(store.moved(control, value))), photo);
  }

  /** Resolves to the URL of the present picture, at the previews' size. */
  async present() {
    return (await this.#pictures([this.#store.drawn()]))[0];
  }

  #pictures(vectors, photo = null) {
    const key = [photo, ...vectors].join(";");
    if (!this.#kept.has(key)) {
      const urls = this.#draw(vectors, photo);
      urls.catch(() => this.#kept.delete(key));
      this.#kept.set(key, urls);
      if (this.#kept.size > MOST_KEPT) this.#kept.delete(this.#kept.keys().next().value);
    }
    return this.#kept.get(key);
  }
}
