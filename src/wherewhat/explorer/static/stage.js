// The large picture: the decoded picture or the user's photograph, and the map over it.

import { drawUrl, urlOf } from "./api.js";
import { LiveImage } from "./live-image.js";
import { showMessage } from "./message.js";
import { guidance, showCaption } from "./page.js";
import { isSliding } from "./row.js";

// How a photograph is drawn: while a slider moves, and once it rests.
const [QUICK, SHARP] = [{ longest: 400, draft: true }, { longest: 1280 }];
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
    if (target.id === "picture" && byId("box").hidden) showMessage("The model reads the subject inside the box. Point there, or use Adjust box.");
  });
  store.watch(({ view, compare, isClose }) => {
    const photo = store.shownPhoto();
    if (view === "grid" || (photo && !album.about(photo))) return;
    const shot = photo && { photo, close: isClose && Boolean(album.about(photo).closeup), strokes: album.strokes(photo) };
    showPicture(shot, store.drawn());
    if (shot && compare !== "after") showBefore({ ...shot, strokes: [] });
    showCaption(byId("box").hidden ? (showOverlay() ?? guidance(store)) : "Drag the box or its corners.");
  });
}

function setUpSwitches(store, album) {
  const { has_masks: hasMasks, codes } = store.model;
  radio("overlay", "mask").parentElement.hidden = !hasMasks;
  radio("view", "grid").parentElement.hidden = codes.length < 2;
  for (const input of document.querySelectorAll(".switch input")) {
    input.addEventListener("change", () => store.update({ [input.name]: input.value }, { isStep: input.name === "view" }));
  }
  byId("zoom").addEventListener("click", () => store.update({ isClose: !store.state.isClose }));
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
    byId("zoom").hidden = !isPhotograph || !album.about(photo)?.closeup || !byId("box").hidden;
    byId("zoom").textContent = state.isClose ? "Zoom out" : "Zoom in";
    byId("save-png").hidden = isPhotograph;
    byId("before-frame").hidden = compare === "after";
    byId("frame").hidden = compare === "before";
    byId("after-tag").hidden = compare !== "both";

    const warning = album.about(photo)?.warning;
    const text = warning ? `${warning} If the box misses the subject, adjust it.` : "";
    if (byId("warning").textContent !== text) Object.assign(byId("warning"), { hidden: !text, textContent: text });
  });
}

// A shot is what shows of a photograph: { photo, close, strokes }.
const edited = async (album, { photo, close, strokes }, codes, quality) => urlOf(await album.post(photo, "picture", { codes, close, strokes, ...quality }));

function layOut(about, isClose, aspect) {
  const whole = [0, 0, ...(about?.size ?? [aspect, 1])];
  const part = isClose ? about.closeup : whole;
  const size = [part[2] - part[0], part[3] - part[1]];
  const edges = (about?.edges ?? whole).map((edge, side) => edge - part[side % 2]);
  byId("frames").style.setProperty("--shape", size[0] / size[1]);
  byId("frames").classList.toggle("smooth", Math.max(...whole) > LARGEST_CRISP);
  byId("region").classList.toggle("partial", size.some((side, axis) => edges[axis + 2] - edges[axis] < 0.99 * side));
  placeOn(byId("region"), edges, size);
  byId("region").style.rotate = `${about?.tilt ?? 0}deg`;
}

function pictureOf(store, album) {
  let sharp = {};
  let timer = null;

  const picture = new LiveImage(byId("picture"), async (shot, codes, isSharp) => {
    const url = isSharp ? sharp.url : await (shot ? edited(album, shot, codes, QUICK) : drawUrl("picture", { codes }));
    // Only now, or the old picture would be stretched to the new one's shape.
    layOut(album.about(shot?.photo), shot?.close, store.model.aspect);
    return url;
  });

  // Beside the live image's requests, so that the next move never waits for it.
  async function sharpen(own, shot, codes) {
    if (isSliding()) return sharpenSoon(own, shot, codes);
    own.url = await edited(album, shot, codes, SHARP).catch(() => null);
    if (own.url && own === sharp) picture.show(shot, codes, true);
  }

  function sharpenSoon(...values) {
    timer = setTimeout(sharpen, MILLISECONDS_OF_REST, ...values);
  }

  return (shot, codes) => {
    const key = JSON.stringify([shot, codes]);
    if (key !== sharp.key) {
      clearTimeout(timer);
      sharp = { key };
      if (shot) sharpenSoon(sharp, shot, codes);
    }
    picture.show(shot, codes, Boolean(sharp.url));
  };
}

function beforeOf(album) {
  const before = new LiveImage(byId("before"), (shot) => edited(album, shot, album.about(shot.photo).codes, SHARP));
  return (shot) => before.show(shot);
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
