// The two pictures that codes come from. Each is a sample, or a file that the model has read.

import { ask, drawUrl, upload } from "./api.js";
import { onFilesChosen } from "./dropping.js";
import { LiveImage } from "./live-image.js";
import { attempt, showMessage } from "./message.js";
import { clamp, rounded } from "./store.js";

const randomSeed = () => Math.floor(Math.random() * 100_000);
const fitted = (name, fit) => `Fit ${fit.toFixed(2)} · ${name}`;

/** Returns the functions that open files, and the one that gives the photograph another box. */
export function setUpSources(store, album) {
  return { ...setUpStart(store, album), openSecond: setUpSecond(store) };
}

/**
 * What both cards have. `adopt(doing, work)` applies the changes that `work` resolves to, as a step,
 * unless the user has asked for something else meanwhile.
 */
function setUpCard(store, id, describe) {
  const card = document.getElementById(id);
  const line = card.querySelector(".about");
  let latest = null;

  function show() {
    const text = latest?.doing ?? describe(store.state);
    if (line.title !== text) line.textContent = line.title = text;
    card.classList.toggle("busy", Boolean(latest));
  }

  function become(wish) {
    latest = wish;
    show();
  }

  async function adopt(doing, work) {
    const wish = { doing };
    become(wish);
    try {
      const changes = await work();
      if (latest === wish) store.update(changes, { isStep: true });
    } catch (error) {
      if (latest === wish) throw error;
    } finally {
      if (latest === wish) become(null);
    }
  }

  card.querySelector(".open").setAttribute("aria-disabled", Boolean(store.model.cannot_project));
  addEventListener("popstate", () => become(null));
  store.watch(show);
  return { card, adopt, cancel: () => become(null) };
}

function setUpStart(store, album) {
  const { card, adopt } = setUpCard(store, "base", ({ photo, seed }) => {
    const about = album.about(photo);
    if (about) return fitted(about.name, about.fit);
    return seed === null ? "Codes from the address" : `Sample ${seed}`;
  });

  /** The codes that are as far from `base` as the present ones are from theirs. */
  function sameEdit(base) {
    const { codes, base: before } = store.state;
    const limit = store.model.largest_code;
    return base.map((value, code) => rounded(clamp(value + codes[code] - before[code], -limit, limit)));
  }

  // The photograph that is being edited keeps its box and its edit when it is opened again.
  const open = ([file]) => adopt(`Reading ${file.name}…`, async () => {
    const earlier = store.state.photo ?? store.state.missingPhoto ?? "";
    const { key, codes: base } = await album.open(file, { earlier });
    const edit = key === earlier ? { codes: sameEdit(base) } : { codes: base, shifts: [] };
    return { ...edit, base, seed: null, photo: key, missingPhoto: null, view: "photograph", compare: "after" };
  });

  const reframe = (box) => adopt("Reading the box…", async () => {
    const { key, codes: base } = await album.reframe(store.state.photo, box);
    return { photo: key, base, codes: sameEdit(base) };
  });

  card.querySelector(".sample").addEventListener("click", attempt(() => adopt("Sampling…", async () => {
    const seed = randomSeed();
    const codes = (await ask("sample", { seed })).codes.map(rounded);
    return { codes, base: codes, shifts: [], seed, photo: null, missingPhoto: null, view: store.state.view === "grid" ? "grid" : "picture" };
  })));
  onFilesChosen(card, card.querySelector(".open"), attempt(open), store.model.cannot_project);

  store.watchOnly(({ photo }) => [photo], async ({ photo }) => {
    if (!photo || album.about(photo)) return;
    const error = await album.recall(photo).catch((failure) => failure);
    if (store.state.photo !== photo) return;
    store.update(error ? { photo: null, missingPhoto: photo, view: "picture" } : {});
    if (error) showMessage(error.message);
  });
  return { open, reframe };
}

function setUpSecond(store) {
  // What is known of the codes seen since the page loaded; the address holds no pictures.
  const origins = new Map();
  const originOf = ({ second }) => origins.get(String(second)) ?? { about: second ? "Codes from the address" : "" };
  const { card, adopt, cancel } = setUpCard(store, "second", (state) => originOf(state).about);
  const toggle = document.getElementById("take-from");
  const image = card.querySelector("img");
  const thumb = new LiveImage(image, (codes, original) => original ?? drawUrl("picture", { codes }));

  function remembered(values, origin) {
    const second = values.map(rounded);
    origins.set(String(second), origin);
    return { second };
  }

  const sample = attempt(() => adopt("Sampling…", async () => {
    const seed = randomSeed();
    return remembered((await ask("sample", { seed })).codes, { about: `Sample ${seed}` });
  }));

  const open = ([file]) => adopt(`Reading ${file.name}…`, async () => {
    const { codes, original, fit, warning } = await upload(store.model, "example", file);
    return remembered(codes, { about: fitted(file.name, fit), original, warning });
  });

  function forget() {
    cancel();
    store.update({ second: null }, { isStep: true });
    toggle.focus();
  }

  toggle.addEventListener("click", () => (store.state.second ? forget() : sample()));
  document.getElementById("forget-second").addEventListener("click", forget);
  card.querySelector(".sample").addEventListener("click", sample);
  onFilesChosen(card, card.querySelector(".open"), attempt(open), store.model.cannot_project);
  store.watch((state) => {
    const { original, warning } = originOf(state);
    card.hidden = !state.second;
    toggle.ariaExpanded = Boolean(state.second);
    Object.assign(card.querySelector(".note"), { hidden: !warning, textContent: warning ?? "" });
    if (state.second) thumb.show(state.second, original);
  });
  return open;
}
