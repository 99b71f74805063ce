// The user's photographs, by the server's key: one key for each file and box.

import { get, post, upload } from "./api.js";

export class Album {
  #model;
  #entries = new Map();

  constructor(model) {
    this.#model = model;
  }

  /** Resolves to its description. `where` has a `box`, or an `earlier` key whose box it may share. */
  async open(file, where) {
    const about = await upload(this.#model, "photograph", file, where);
    this.#entries.set(about.key, { about, file });
    return about;
  }

  /** Its description, unless the key is from the address and has not been recalled yet. */
  about(key) {
    return this.#entries.get(key)?.about;
  }

  async recall(key) {
    const about = await get(`photograph/${key}`);
    this.#entries.set(key, { about });
  }

  async reframe(key, box) {
    const { about, file } = this.#entries.get(key);
    // Unedited, the download is the original.
    const original = async () => new File([await (await this.post(key, "file", { codes: about.codes })).blob()], about.name);
    return this.open(file ?? (await original()), { box });
  }

  /** The server holds only the last few, and none after a restart; then the file is sent again. */
  async post(key, path, fields) {
    const send = () => post(`photograph/${key}/${path}`, fields);
    return send().catch(async (error) => {
      const entry = this.#entries.get(key);
      if (error.status !== 404 || !entry?.file) throw error;
      await (entry.sending ??= this.open(entry.file, { earlier: key }).finally(() => delete entry.sending));
      return send();
    });
  }
}
