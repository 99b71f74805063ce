// Two codes against each other. A click on a cell moves both sliders there.

import { drawUrl } from "./api.js";
import { LiveImage } from "./live-image.js";
import { showCaption } from "./page.js";
import { clamp } from "./store.js";

/** What the server draws a grid from. A cell shows two sliders moved, with the taught controls added. */
export function gridRequest(store) {
  const { codes: own, across, down } = store.state;
  const codes = store.drawn({ codes: own.with(across, 0).with(down, 0) });
  return { codes, across, down, offsets: [codes[across], codes[down]] };
}

export function setUpGrid(store) {
  const { codes: entries, grid_steps: steps, shown_limit: limit } = store.model;
  const image = document.getElementById("grid");
  const marker = document.getElementById("grid-marker");
  const grid = new LiveImage(image, drawUrl);
  const axes = ["across", "down"];

  const valueAt = (share) => (clamp(Math.floor(share * steps), 0, steps - 1) / (steps - 1) * 2 - 1) * limit;
  const shareOf = (value) => (Math.round(clamp((value / limit + 1) / 2, 0, 1) * (steps - 1)) + 0.5) / steps;

  for (const [axis, other] of [axes, axes.toReversed()]) {
    const select = document.getElementById(axis);
    select.append(...entries.map(({ code }) => new Option("", code)));
    select.addEventListener("change", () => {
      const code = Number(select.value);
      const swapped = code === store.state[other] && { [other]: store.state[axis] };
      store.update({ [axis]: code, ...swapped });
    });
  }

  image.addEventListener("click", ({ offsetX, offsetY }) => {
    const { across, down } = store.state;
    const values = { [across]: valueAt(offsetX / image.width), [down]: valueAt(offsetY / image.height) };
    store.setCodes(values, { isStep: true });
  });

  marker.style.setProperty("--steps", steps);
  store.watch((state) => {
    if (state.view !== "grid") return;
    for (const axis of axes) {
      const select = document.getElementById(axis);
      for (const option of select.options) option.text = store.labelOf(Number(option.value));
      select.value = state[axis];
      marker.style.setProperty(`--${axis}`, shareOf(state.codes[state[axis]]));
    }
    grid.show("grid", gridRequest(store));
    showCaption(`From −${limit} to +${limit}. Click a cell to go there.`);
  });
}
