// Saving what is on the stage, a control's motion, and the edited photograph at its own size.

import { post } from "./api.js";
import { gridRequest } from "./grid.js";
import { attempt } from "./message.js";
import { save } from "./page.js";
import { isCode } from "./store.js";

export function setUpSaving(store, album) {
  const { title } = store.model;
  onClickSave(document.getElementById("save-png"), async () => {
    const { view, across, down } = store.state;
    return view === "grid"
      ? [`${title}-grid-${across}-${down}.png`, await post("grid", { ...gridRequest(store), saved: true })]
      : [`${title}.png`, await post("picture", { codes: store.drawn(), saved: true })];
  });
  onClickSave(document.getElementById("download"), async () => {
    const { photo } = store.state;
    const response = await album.post(photo, "file", { codes: store.drawn(), strokes: album.strokes(photo) });
    return [`${album.about(photo).name.replace(/\.[^.]*$/, "")}-edited${response.headers.get("Suffix")}`, response];
  });
}

export function addGifButton(store, album, control, holder) {
  const button = Object.assign(document.createElement("button"), { className: "small gif", textContent: "GIF" });
  holder.append(button);
  store.watchOnly(({ names }) => [names], () => (button.title = button.ariaLabel = `Save GIF of ${store.labelOf(control)}`));
  onClickSave(button, async () => {
    const [photo, fields] = [store.shownPhoto(), { codes: store.drawn(store.moved(control, 0)), code: control }];
    const name = `${store.model.title}-${isCode(control) ? `code-${control}` : control}.gif`;
    return [name, await (photo ? album.post(photo, "animation", { ...fields, strokes: album.strokes(photo) }) : post("animation", fields))];
  });
}

/** `fetchFile` resolves to the file's name and the server's response. */
function onClickSave(button, fetchFile) {
  button.addEventListener("click", attempt(async () => {
    if (button.hasAttribute("aria-busy")) return;
    button.setAttribute("aria-busy", "true");
    try {
      const [name, response] = await fetchFile();
      const href = URL.createObjectURL(await response.blob());
      save(name, href);
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    } finally {
      button.removeAttribute("aria-busy");
    }
  }));
}
