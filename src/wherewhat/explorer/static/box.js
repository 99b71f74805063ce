// Adjusting the part of the photograph that the model sees. It keeps the model's proportions.

import { attempt } from "./message.js";
import { ARROWS } from "./pointing.js";
import { placeOn } from "./stage.js";
import { clamp } from "./store.js";

const KEY_STEP = 0.04; // of the box's width
const ZOOM_KEYS = { "+": 1, "=": 1, "-": -1 };
const TILT_KEYS = { "[": -5, "]": 5 };
const FEWEST_PIXELS = 8;

export function setUpBox(store, album, reframe) {
  const [element, button, frame] = ["box", "adjust", "frame"].map((id) => document.getElementById(id));
  const { aspect } = store.model;
  const about = () => album.about(store.shownPhoto());
  let box = null;
  let tilt = 0;

  function show(edges) {
    box = edges;
    placeOn(element, box, about().size);
    element.style.rotate = `${tilt}deg`;
  }

  function showKept() {
    tilt = about().tilt;
    show(about().box);
  }

  /** The box of that width whose `corner` points away from `anchor`; [0, 0] centres it there. */
  function sized(width, anchor, corner = [0, 0]) {
    const { size } = about();
    const wanted = clamp(width, FEWEST_PIXELS, Math.max(size[0], size[1] * aspect));
    const sides = [Math.min(wanted, size[0]), Math.min(wanted / aspect, size[1])];
    return moved(sides, sides.map((side, axis) => anchor[axis] + (side * (corner[axis] - 1)) / 2));
  }

  function moved(sides, start) {
    const [left, top] = start.map((at, axis) => clamp(at, 0, about().size[axis] - sides[axis]));
    return [left, top, left + sides[0], top + sides[1]];
  }

  const sidesOf = ([left, top, right, bottom]) => [right - left, bottom - top];
  const widthOf = (edges) => Math.max(sidesOf(edges)[0], sidesOf(edges)[1] * aspect);
  const shifted = (edges, by) => moved(sidesOf(edges), by.map((step, axis) => edges[axis] + step));

  function pixelAt({ clientX, clientY }) {
    const { left, top, width, height } = frame.getBoundingClientRect();
    return [((clientX - left) / width) * about().size[0], ((clientY - top) / height) * about().size[1]];
  }

  const keep = attempt(async () => {
    const edges = box.map(Math.round);
    if (String([edges, tilt]) !== String([about().box, about().tilt])) await reframe(String(tilt ? [edges, tilt] : edges));
  });

  function setAdjusting(isOn) {
    element.hidden = !isOn;
    button.ariaPressed = isOn;
    if (isOn) showKept();
    store.update(isOn ? { compare: "after", place: null, isClose: false } : {});
  }

  function finish(isKept) {
    if (isKept) keep();
    setAdjusting(false);
    button.focus();
  }

  button.addEventListener("click", () => {
    if (!element.hidden) return finish(true);
    setAdjusting(true);
    element.focus({ preventScroll: true });
  });

  frame.addEventListener("click", (event) => {
    if (element.hidden || event.target.id !== "picture") return;
    show(sized(widthOf(box), pixelAt(event)));
    keep();
    element.focus({ preventScroll: true });
  });

  let dragged = null;
  element.addEventListener("pointerdown", (event) => {
    const [from, start, corner] = [box, pixelAt(event), event.target.dataset.corner?.split(" ").map(Number)];
    const anchor = corner?.map((sign, axis) => from[sign > 0 ? axis : axis + 2]);
    dragged = corner
      ? ([x, y]) => sized(Math.max((x - anchor[0]) * corner[0], (y - anchor[1]) * corner[1] * aspect), anchor, corner)
      : (at) => shifted(from, at.map((value, axis) => value - start[axis]));
    element.setPointerCapture(event.pointerId);
  });
  element.addEventListener("pointermove", (event) => dragged && show(dragged(pixelAt(event))));
  element.addEventListener("lostpointercapture", () => {
    dragged = null;
    if (!element.hidden) keep();
  });

  element.addEventListener("keydown", (event) => {
    const { key } = event;
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const [width, height] = sidesOf(box);
    const centre = [box[0] + width / 2, box[1] + height / 2];
    if (key in ARROWS) show(shifted(box, ARROWS[key].map((sign) => sign * KEY_STEP * width)));
    else if (key in ZOOM_KEYS) show(sized(widthOf(box) * (1 + 2 * KEY_STEP) ** ZOOM_KEYS[key], centre));
    else if (key in TILT_KEYS) {
      tilt = clamp(tilt + TILT_KEYS[key], -180, 180);
      show(box);
    } else if (key === "Enter" || key === "Escape") finish(key === "Enter");
    else return;
    event.preventDefault();
  });

  store.watchOnly(() => [about()], () => {
    if (element.hidden || dragged) return;
    if (about()) showKept();
    else setAdjusting(false);
  });
}
