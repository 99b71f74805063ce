// Saving what is on the stage as a PNG, and the chosen code's motion as a GIF.

import { drawFile } from "./api.js";
import { attempt } from "./message.js";

export function setUpSaving(store) {
  const { title } = store.model;
  onClickSave("save-png", () => {
    const { codes, view, across, down } = store.state;
    return view === "grid"
      ? [`${title}-grid-${across}-${down}.png`, "grid", { codes, across, down, saved: true }]
      : [`${title}.png`, "picture", { codes, saved: true }];
  });
  onClickSave("save-gif", () => {
    const { codes, chosen } = store.state;
    return [`${title}-code-${chosen}.gif`, "animation", { codes, code: chosen }];
  });
  store.watch(({ chosen }) => {
    document.getElementById("save-gif").title = `This picture, with ${store.labelOf(chosen)} moving`;
  });
}

function onClickSave(id, describe) {
  const button = document.getElementById(id);
  button.addEventListener("click", attempt(async () => {
    if (button.hasAttribute("aria-busy")) return;
    const [download, path, fields] = describe();
    button.setAttribute("aria-busy", "true");
    try {
      const href = URL.createObjectURL(await drawFile(path, fields));
      Object.assign(document.createElement("a"), { href, download }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    } finally {
      button.removeAttribute("aria-busy");
    }
  }));
}
