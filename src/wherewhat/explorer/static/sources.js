// The two pictures that codes come from. Each is a sample, or the projection of a file.

import { ask, project } from "./api.js";
import { LiveImage } from "./live-image.js";
import { attempt } from "./message.js";
import { rounded } from "./store.js";

// What is known of the codes seen since the page loaded; the address holds no pictures.
const origins = new Map();

/** Returns, by card, the function that opens a file in it. */
export function setUpSources(store) {
  const forget = document.getElementById("forget-second");
  forget.addEventListener("click", () => {
    store.update({ second: null }, { isStep: true });
    document.querySelector("#second .sample").focus();
  });
  store.watch(({ second }) => (forget.hidden = !second));
  return {
    base: setUpCard(store, "base", (codes, seed) => ({ codes, base: codes, seed })),
    second: setUpCard(store, "second", (codes) => ({ second: codes })),
  };
}

function setUpCard(store, role, changesFor) {
  const { cannot_project: cannotProject, max_upload_bytes: limit } = store.model;
  const card = document.getElementById(role);
  const part = (selector) => card.querySelector(selector);
  const thumb = new LiveImage(part("img"));
  const chooser = part("[type=file]");
  let projecting = null;

  function adopt(values, seed, origin) {
    const codes = values.map(rounded);
    origins.set(String(codes), origin);
    store.update(changesFor(codes, seed), { isStep: true });
  }

  async function sample() {
    const seed = Math.floor(Math.random() * 100_000);
    adopt((await ask("sample", { seed })).codes, seed, { about: `Sample ${seed}` });
  }

  async function open(file) {
    if (cannotProject) throw new Error(cannotProject);
    if (projecting) throw new Error(`${projecting} is still being projected. Wait for it first.`);
    if (file.size > limit) {
      throw new Error(`${file.name} is larger than the limit of ${limit / 1e6} MB. Scale it down first.`);
    }
    // A folder, or a file that has gone, would otherwise look like a server that has stopped.
    await file.slice(0, 1).arrayBuffer().catch(() => {
      throw new Error(`Cannot read ${file.name}. Choose one picture file.`);
    });
    projecting = file.name;
    show(store.state);
    try {
      const { codes, original, error } = await project(file);
      adopt(codes, null, { about: `Fit error ${Number(error.toPrecision(2))} · ${file.name}`, original });
    } finally {
      projecting = null;
      show(store.state);
    }
  }

  function show(state) {
    const codes = state[role];
    const { about, original } = origins.get(String(codes)) ?? { about: unseenOrigin(state, role) };
    const text = projecting ? `Projecting ${projecting}…` : about;
    if (part(".about").title !== text) part(".about").textContent = part(".about").title = text;
    card.classList.toggle("busy", Boolean(projecting));
    part("img").hidden = !codes;
    part(".original").hidden = !original;
    if (original && part(".original").src !== original) part(".original").src = original;
    if (codes) thumb.show("picture", { codes });
  }

  part(".sample").addEventListener("click", attempt(sample));
  part(".open").setAttribute("aria-disabled", Boolean(cannotProject));
  part(".open").addEventListener("click", attempt(() => {
    if (cannotProject) throw new Error(cannotProject);
    chooser.click();
  }));
  chooser.addEventListener("change", attempt(() => {
    const [file] = chooser.files;
    chooser.value = ""; // so that the same file can be chosen again
    return file && open(file);
  }));
  store.watch(show);
  return open;
}

function unseenOrigin(state, role) {
  if (!state[role]) return "A second picture";
  return role === "base" && state.seed !== null ? `Sample ${state.seed}` : "Codes from the address";
}
