// Where, then what: pointing at the picture, and lighting a control's place in it.

import { showMessage } from "./message.js";
import { clamp, rounded } from "./store.js";

export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const KEY_STEP = 0.05;
const SHADE = [8, 10, 24];
const DEEPEST_SHADE = 0.72;
// Shares of a map's peak: fully shaded below the first, and fully lit above the second.
const [DARK, BRIGHT] = [0.25, 0.65];

export function setUpPointing(store, places) {
  const region = document.getElementById("region");
  const pointer = document.getElementById("pointer");
  const point = (x, y) => store.update({ place: [x, y].map((share) => rounded(clamp(share, 0, 1))), query: "", lit: null });

  region.addEventListener("click", ({ clientX, clientY }) => {
    const { left, top, width, height } = region.getBoundingClientRect();
    const upright = new DOMMatrix().rotate(-parseFloat(region.style.rotate || 0));
    const { x, y } = upright.transformPoint({ x: clientX - left - width / 2, y: clientY - top - height / 2 });
    point(0.5 + x / region.offsetWidth, 0.5 + y / region.offsetHeight);
  });
  region.addEventListener("keydown", (event) => {
    const { place } = store.state;
    if (event.altKey || event.metaKey || !(event.key in ARROWS || ["Enter", " ", "Escape"].includes(event.key))) return;
    event.preventDefault();
    if (event.key === "Escape") store.update({ place: null });
    else if (!place) point(0.5, 0.5);
    else if (event.key in ARROWS) point(...place.map((share, axis) => share + KEY_STEP * ARROWS[event.key][axis]));
    else document.querySelector("#active [type=range]")?.focus();
  });

  store.watchOnly(({ place }) => [place], ({ place }) => {
    pointer.hidden = !place;
    document.querySelector("main").classList.toggle("pointing", Boolean(place));
    for (const part of [pointer, document.getElementById("active")]) {
      part.style.setProperty("--x", place?.[0] ?? 0.5);
      part.style.setProperty("--y", place?.[1] ?? 0.5);
    }
  });
  setUpLight(store, places);
}

function setUpLight(store, places) {
  const canvas = document.getElementById("light");
  const across = (canvas.width = canvas.height = store.model.cells_across);

  /** A change shows mostly at edges, and would light up as thin lines. */
  function softened(map) {
    const at = (x, y) => map[clamp(y, 0, across - 1) * across + clamp(x, 0, across - 1)] ** 2;
    const mean = (value) => (value(-1) + value(0) + value(1)) / 3;
    return map.map((_, cell) => Math.sqrt(mean((dy) => mean((dx) => at((cell % across) + dx, Math.floor(cell / across) + dy)))));
  }

  function shade(map) {
    const peak = Math.max(...map, 0.01);
    const image = new ImageData(across, across);
    for (const [cell, change] of map.entries()) {
      const light = clamp((change / peak - DARK) / (BRIGHT - DARK), 0, 1);
      image.data.set([...SHADE, 255 * DEEPEST_SHADE * (1 - light)], 4 * cell);
    }
    canvas.getContext("2d").putImageData(image, 0, 0);
    canvas.classList.add("on");
  }

  store.watchOnly(({ lit }) => [lit], ({ lit }) => {
    if (lit === null) canvas.classList.remove("on");
    else places.mapOf(lit).then((map) => store.state.lit === lit && shade(softened(map)), (error) => showMessage(error.message));
  });
}
