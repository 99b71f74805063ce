// A brush that limits the edit to where the user has painted.
// The strokes go with each request, so the server keeps nothing and a restart loses nothing.

import { showMessage } from "./message.js";
import { clamp, rounded } from "./store.js";

const TOOLS = `
  <label title="The brush's size">Size <input id="brush-size" type="range" min="0.01" max="0.15" step="0.01" value="0.05"></label>
  <button id="brush-erase" aria-pressed="false" title="Take away from the painted area">Erase</button>
  <button id="brush-undo" title="Take back the last stroke">Undo stroke</button>
  <button id="brush-clear" title="Edit the whole subject again">Clear</button>`;
const TINT = "#3b5bdb";
const CANVAS_SIDE = 512;
const MOST_STROKES = 200;
const MOST_POINTS = 1000;

const byId = (id) => document.getElementById(id);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

export function setUpBrush(store, album) {
  const button = make("button", { id: "brush", title: "Paint where the edit may act", ariaPressed: false });
  const tools = make("div", { id: "brush-tools", className: "toolbar", hidden: true, innerHTML: TOOLS });
  const canvas = make("canvas", { id: "paint", hidden: true });
  byId("adjust").after(button);
  byId("photograph-tools").after(tools);
  byId("frame").append(canvas);

  const strokes = () => album.strokes(store.state.photo);
  let current = null;

  function keep(list) {
    album.setStrokes(store.state.photo, list);
    store.update({});
  }

  function show() {
    const { size } = album.about(store.shownPhoto());
    const [width, height] = size.map((side) => Math.max(Math.round((side * CANVAS_SIDE) / Math.max(...size)), 1));
    const pen = Object.assign(canvas, { width, height }).getContext("2d");
    const all = current ? [...strokes(), current] : strokes();
    Object.assign(pen, { lineCap: "round", lineJoin: "round", strokeStyle: TINT, fillStyle: TINT });
    if (all[0]?.erases) pen.fillRect(0, 0, width, height);
    for (const { points, radius, erases } of all) {
      Object.assign(pen, { lineWidth: 2 * radius * CANVAS_SIDE, globalCompositeOperation: erases ? "destination-out" : "source-over" });
      pen.beginPath();
      for (const [x, y] of [points[0], ...points]) pen.lineTo(x * width, y * height);
      pen.stroke();
    }
  }

  function setPainting(isOn) {
    if (isOn && !byId("box").hidden) byId("adjust").click();
    canvas.hidden = tools.hidden = !isOn;
    button.ariaPressed = isOn;
    store.update(isOn ? { compare: "after", isClose: false } : {});
  }

  function extend({ clientX, clientY }) {
    const { left, top, width, height } = canvas.getBoundingClientRect();
    const point = [(clientX - left) / width, (clientY - top) / height].map((share) => rounded(clamp(share, 0, 1)));
    const last = current.points.at(-1);
    const isNew = !last || Math.hypot(point[0] - last[0], point[1] - last[1]) > current.radius / 4;
    if (isNew && current.points.length < MOST_POINTS) current.points.push(point);
    show();
  }

  canvas.addEventListener("pointerdown", (event) => {
    if (current || event.button) return;
    if (strokes().length >= MOST_STROKES) return showMessage(`The brush holds ${MOST_STROKES} strokes. Undo some, or clear it.`);
    current = { points: [], radius: byId("brush-size").valueAsNumber, erases: byId("brush-erase").ariaPressed === "true" };
    canvas.setPointerCapture(event.pointerId);
    extend(event);
  });
  canvas.addEventListener("pointermove", (event) => current && event.isPrimary && extend(event));
  canvas.addEventListener("lostpointercapture", () => {
    const finished = current;
    current = null;
    if (finished) keep([...strokes(), finished]);
  });

  button.addEventListener("click", () => setPainting(canvas.hidden));
  byId("brush-erase").addEventListener("click", ({ target }) => (target.ariaPressed = target.ariaPressed !== "true"));
  byId("brush-undo").addEventListener("click", () => keep(strokes().slice(0, -1)));
  byId("brush-clear").addEventListener("click", () => keep([]));

  store.watch(({ compare }) => {
    button.textContent = strokes().length ? "Brush ✓" : "Brush";
    if (canvas.hidden) return;
    if (album.about(store.shownPhoto()) && byId("box").hidden && compare !== "before") return show();
    canvas.hidden = tools.hidden = true;
    button.ariaPressed = false;
  });
}
