// The exported page: the model is in the file, and a worker draws its pictures.

import { LiveImage } from "./live-image.js";
import { attempt } from "./message.js";
import { guidance, save, setUpPage, showCaption } from "./page.js";
import { rounded } from "./store.js";

const SMALLEST_SAVED = 256;

/** Returns a function from codes to the URL of their picture. An urgent one jumps the queue. */
function startMachine() {
  const program = document.getElementById("program");
  const worker = new Worker(program.dataset.machine);
  const canvas = document.createElement("canvas");
  const waiting = [];
  let current = null;
  let failure = null;

  function next() {
    current = waiting.shift();
    if (current) worker.postMessage(current.codes);
  }

  worker.postMessage(program.textContent);
  worker.onmessage = ({ data: { pixels, width, height } }) => {
    const { resolve } = current;
    next();
    Object.assign(canvas, { width, height });
    canvas.getContext("2d", { willReadFrequently: true }).putImageData(new ImageData(pixels, width), 0, 0);
    resolve(canvas.toDataURL());
  };
  worker.onerror = ({ message = "it could not start" }) => {
    failure = new Error(`This browser could not run the model (${message}).`);
    for (const job of [current, ...waiting]) job?.reject(failure);
  };
  return (codes, isUrgent) => new Promise((resolve, reject) => {
    if (failure) throw failure;
    waiting[isUrgent ? "unshift" : "push"]({ codes, resolve, reject });
    if (!current) next();
  });
}

function randomCodes({ prior, codes, slider_limit: limit }) {
  const normal = () => Math.sqrt(-2 * Math.log(1 - Math.random())) * Math.cos(2 * Math.PI * Math.random());
  return codes.map(() => rounded(prior === "uniform" ? limit * (2 * Math.random() - 1) : normal()));
}

function enlarged(image) {
  const scale = Math.ceil(SMALLEST_SAVED / Math.max(image.naturalWidth, image.naturalHeight));
  const size = { width: scale * image.naturalWidth, height: scale * image.naturalHeight };
  const canvas = Object.assign(document.createElement("canvas"), size);
  Object.assign(canvas.getContext("2d"), { imageSmoothingEnabled: false }).drawImage(image, 0, 0, size.width, size.height);
  return canvas.toDataURL();
}

function start() {
  const model = JSON.parse(document.getElementById("description").textContent);
  const draw = startMachine();
  const store = setUpPage(model, (vectors) => Promise.all(vectors.map((codes) => draw(codes, false))));
  const image = document.getElementById("picture");
  const picture = new LiveImage(image, (codes) => draw(codes, true));
  store.watch(() => {
    picture.show(store.drawn());
    showCaption(guidance(store));
  });
  let samples = 0;
  const { typical_samples: typical } = model;
  // Among many random codes some are extreme, and distort a photograph.
  const nextSample = () => (model.photographic ? typical[++samples % typical.length].map(rounded) : randomCodes(model));
  document.querySelector("#base .sample").addEventListener("click", () => {
    const codes = nextSample();
    store.update({ codes, base: codes, shifts: [], seed: null }, { isStep: true });
  });
  document.getElementById("save-png").addEventListener("click", () => save(`${model.title}.png`, enlarged(image)));
  document.querySelector("main").hidden = false;
}

attempt(start)();
