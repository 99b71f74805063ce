// An <img> that shows the newest picture asked of it, with at most one being drawn.

import { showMessage } from "./message.js";

export class LiveImage {
  #image;
  #draw;
  #wanted = null;
  #shown = null;
  #running = false;

  /** `draw` takes the arguments of `show`, and resolves to a URL. */
  constructor(image, draw) {
    this.#image = image;
    this.#draw = draw;
  }

  /** Wishes that are overtaken while a picture is being drawn are dropped. */
  show(...wish) {
    this.#wanted = { wish, key: JSON.stringify(wish) };
    if (!this.#running && this.#wanted.key !== this.#shown) this.#catchUp();
  }

  async #catchUp() {
    this.#running = true;
    this.#image.setAttribute("aria-busy", "true");
    while (this.#wanted.key !== this.#shown) {
      const { wish, key } = this.#wanted;
      try {
        await this.#replace(await this.#draw(...wish));
        this.#shown = key;
      } catch (error) {
        showMessage(error.message);
        if (key === this.#wanted.key) break;
      }
    }
    this.#image.setAttribute("aria-busy", "false");
    this.#running = false;
  }

  async #replace(url) {
    if (url === this.#image.src) return; // not every browser would report it as loaded
    await new Promise((resolve, reject) => {
      this.#image.onload = resolve;
      this.#image.onerror = () => reject(new Error("The browser could not show the picture."));
      this.#image.src = url;
    });
  }
}
