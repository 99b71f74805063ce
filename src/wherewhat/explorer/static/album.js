// The user's photographs, by the server's key: one key for each file and box.

import { get, post, upload } from "./api.js";

const fileOf = (key) => key?.split("_")[0];

export class Album {
  #model;
  #entries = new Map();
  #strokes = new Map();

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

  /** What the brush has painted. It belongs to the file, whatever its box. */
  strokes(key) {
    return this.#strokes.get(fileOf(key)) ?? [];
  }

  setStrokes(key, strokes) {
    this.#strokes.set(fileOf(key), strokes);
  }

  async recall(key) {
    const about = await get(`photograph/${key}`);
    this.#entries.set(key, { about });
  }

  async reframe(key, box) {
    const { about, file } = this.#entries.get(key);
    // Unedited, the download is the original.
    const original = async () => new File([await (await this.post(key, "file", { codes: about.codes })).blob()], about.name);
    const moved = await this.open(file ?? (await original()), { box });
    this.setStrokes(moved.key, this.strokes(key));
    return moved;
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
