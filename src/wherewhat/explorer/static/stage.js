// The large picture: the model's drawing or the user's photograph, and the map over it.

import { drawUrl, urlOf } from "./api.js";
import { LiveImage } from "./live-image.js";
import { showMessage } from "./message.js";
import { guidance, showCaption } from "./page.js";

// A photograph's longest side in pixels: while a slider moves, and once it rests.
const [QUICK, SHARP] = [400, 1280];
const MILLISECONDS_OF_REST = 200;
const LARGEST_CRISP = 128;

const byId = (id) => document.getElementById(id);
const radio = (name, value) => document.querySelector(`[name=${name}][value=${value}]`);

/** Puts an element on [left, top, right, bottom] of a picture of [width, height]. */
export function placeOn(element, [left, top, right, bottom], [width, height]) {
  const shares = [top / height, 1 - right / width, 1 - bottom / height, left / width];
  element.style.inset = shares.map((share) => `${100 * share}%`).join(" ");
}

export function setUpStage(store, album) {
  setUpSwitches(store, album);
  const [showPicture, showBefore, showOverlay] = [pictureOf(store, album), beforeOf(album), overlayOf(store)];
  byId("frame").addEventListener("click", ({ target }) => {
    if (target.id === "picture" && byId("box").hidden) showMessage("The controls act only inside the box. Adjust box moves it.");
  });
  store.watch(({ view, compare }) => {
    const photo = store.shownPhoto();
    if (view === "grid" || (photo && !album.about(photo))) return;
    showPicture(photo, store.drawn());
    if (photo && compare !== "after") showBefore(photo);
    showCaption(byId("box").hidden ? (showOverlay() ?? guidance(store)) : "Drag the box or its corners.");
  });
}

function setUpSwitches(store, album) {
  const { has_masks: hasMasks, codes } = store.model;
  radio("overlay", "mask").parentElement.hidden = !hasMasks;
  radio("view", "grid").parentElement.hidden = codes.length < 2;
  for (const input of document.querySelectorAll(".switch input")) {
    input.addEventListener("change", () => store.update({ [input.name]: input.value }));
  }
  store.watchOnly(({ codes, shifts }) => [codes, shifts], ({ compare }) => compare === "before" && store.update({ compare: "after" }));

  store.watch((state) => {
    const { view, photo } = state;
    const isPhotograph = view === "photograph";
    const compare = isPhotograph ? state.compare : "after";
    for (const name of ["view", "overlay", "compare"]) radio(name, state[name]).checked = true;
    for (const part of document.querySelectorAll("[data-view]")) part.hidden = (part.dataset.view === "grid") !== (view === "grid");
    radio("view", "photograph").parentElement.hidden = !photo;
    byId("view-switch").hidden = !photo && codes.length < 2;
    byId("photograph-tools").hidden = !isPhotograph;
    byId("save-png").hidden = isPhotograph;
    byId("before-frame").hidden = compare === "after";
    byId("frame").hidden = compare === "before";
    byId("after-tag").hidden = compare !== "both";

    const warning = album.about(photo)?.warning;
    const text = warning ? `${warning} If the box misses the subject, adjust it.` : "";
    if (byId("warning").textContent !== text) Object.assign(byId("warning"), { hidden: !text, textContent: text });
  });
}

function pictureOf(store, album) {
  const screen = document.querySelector(".screen");
  let sharp = {};
  let timer = null;
  const edited = async (photo, codes, longest) => urlOf(await album.post(photo, "picture", { codes, longest }));

  const picture = new LiveImage(byId("picture"), async (photo, codes, isSharp) => {
    const url = isSharp ? sharp.url : await (photo ? edited(photo, codes, QUICK) : drawUrl("picture", { codes }));
    // Only now, or the old picture would be stretched to the new one's shape.
    const { size = [store.model.aspect, 1], edges = [0, 0, ...size] } = album.about(photo) ?? {};
    byId("frames").style.setProperty("--shape", size[0] / size[1]);
    screen.classList.toggle("smooth", Math.max(...size) > LARGEST_CRISP);
    byId("region").classList.toggle("partial", edges[2] - edges[0] < 0.99 * size[0] || edges[3] - edges[1] < 0.99 * size[1]);
    placeOn(byId("region"), edges, size);
    return url;
  });

  // Beside the live image's requests, so that the next move never waits for it.
  async function sharpen(own, photo, codes) {
    if (document.querySelector(".track input:active")) return sharpenSoon(own, photo, codes);
    own.url = await edited(photo, codes, SHARP).catch(() => null);
    if (own.url && own === sharp) picture.show(photo, codes, true);
  }

  function sharpenSoon(...values) {
    timer = setTimeout(sharpen, MILLISECONDS_OF_REST, ...values);
  }

  return (photo, codes) => {
    const key = String([photo, codes]);
    if (key !== sharp.key) {
      clearTimeout(timer);
      sharp = { key };
      if (photo && Math.max(...album.about(photo).size) > QUICK) sharpenSoon(sharp, photo, codes);
    }
    picture.show(photo, codes, Boolean(sharp.url));
  };
}

function beforeOf(album) {
  const draw = async (photo) => urlOf(await album.post(photo, "picture", { codes: album.about(photo).codes, longest: SHARP }));
  const before = new LiveImage(byId("before"), draw);
  return (photo) => before.show(photo);
}

/** The function that it returns gives the map's caption, if there is a map. */
function overlayOf(store) {
  const overlay = new LiveImage(byId("overlay"), drawUrl);
  return () => {
    const { chosen: code, overlay: wanted } = store.state;
    const label = store.labelOf(code);
    byId("overlay").hidden = wanted === "off";
    if (wanted === "off") return null;
    if (wanted === "mask" && store.model.codes.find((entry) => entry.code === code).has_mask) {
      overlay.show("mask", { codes: store.drawn(), code });
      return `Where the model lets ${label} act.`;
    }
    // The map spans the code's whole range, so dragging that code needs no new one.
    overlay.show("change", { codes: store.drawn().with(code, 0), code });
    return `${wanted === "mask" ? "No mask: where" : "Where"} ${label} changes this picture.`;
  };
}
