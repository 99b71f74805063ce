// An <img> that shows the newest picture asked of it, with at most one request under way.

import { drawUrl } from "./api.js";
import { showMessage } from "./message.js";

export class LiveImage {
  #image;
  #wanted = null;
  #shown = null;
  #running = false;

  constructor(image) {
    this.#image = image;
  }

  /** Wishes that are overtaken while the server is drawing are never sent. */
  show(path, fields) {
    this.#wanted = { path, fields, key: JSON.stringify([path, fields]) };
    if (!this.#running) this.#catchUp();
  }

  async #catchUp() {
    this.#running = true;
    this.#image.setAttribute("aria-busy", "true");
    while (this.#wanted.key !== this.#shown) {
      const { path, fields, key } = this.#wanted;
      try {
        await this.#replace(await drawUrl(path, fields));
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
