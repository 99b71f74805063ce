// The large picture, its overlay, and the switch to the grid.

import { LiveImage } from "./live-image.js";

export function setUpStage(store) {
  const { model } = store;
  const overlayImage = document.getElementById("overlay");
  const picture = new LiveImage(document.getElementById("picture"));
  const overlay = new LiveImage(overlayImage);

  const radio = (name, value) => document.querySelector(`[name=${name}][value=${value}]`);
  radio("overlay", "mask").parentElement.hidden = !model.has_masks;
  document.getElementById("view").hidden = model.codes.length < 2;
  for (const input of document.querySelectorAll(".switch input")) {
    input.addEventListener("change", () => store.update({ [input.name]: input.value }));
  }

  store.watch((state) => {
    radio("view", state.view).checked = radio("overlay", state.overlay).checked = true;
    for (const part of document.querySelectorAll("[data-view]")) {
      part.hidden = part.dataset.view !== state.view;
    }
    if (state.view !== "picture") return;

    const { codes, chosen: code } = state;
    const hasMask = model.codes.find((entry) => entry.code === code).has_mask;
    const kind = state.overlay === "mask" && !hasMask ? "change" : state.overlay;
    picture.show("picture", { codes });
    overlayImage.hidden = kind === "off";
    if (kind === "mask") overlay.show("mask", { codes, code });
    // The map spans the code's whole range, so dragging that code needs no new one.
    if (kind === "change") overlay.show("change", { codes: codes.with(code, 0), code });
    document.getElementById("caption").textContent = caption(store, kind);
  });
}

function caption(store, kind) {
  const label = store.labelOf(store.state.chosen);
  if (kind === "mask") return `Where the model lets ${label} act.`;
  if (kind !== store.state.overlay) return `No mask: where ${label} changes this picture.`;
  if (kind === "change") return `Where ${label} changes this picture.`;
  return store.model.cannot_project ? "Move a slider." : "Move a slider, or drop a picture here.";
}
