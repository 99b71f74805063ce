// One control: its name and its slider, between previews of its two ends.

import { clamp, isCode } from "./store.js";

const ARROW_SIGNS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 };
// Key presses closer together than this are undone as one.
const MILLISECONDS_IN_A_RUN = 1000;
const MILLISECONDS_IN_A_DOUBLE_CLICK = 500;

const signed = (value) => `${value <= -0.005 ? "−" : "+"}${Math.abs(value).toFixed(2)}`;

export const isSliding = () => document.querySelector(".track input:active") !== null;

export function showEnds(row, urls) {
  row.classList.remove("stale");
  for (const [index, image] of row.querySelectorAll(".end img").entries()) {
    if (image.src !== urls[index]) image.src = urls[index];
  }
}

export function buildRow(store, control) {
  const row = document.getElementById("code").content.firstElementChild.cloneNode(true);
  row.dataset[isCode(control) ? "code" : "taught"] = control;
  row.querySelector(".number").textContent = isCode(control) ? control : "taught";
  row.querySelector(".description").textContent = store.entryOf(control).description ?? "";
  setUpSlider(store, control, row);
  setUpLabels(store, control, row);

  const light = () => store.state.lit !== control && store.update({ lit: control });
  const unlight = () => store.state.lit === control && store.update({ lit: null });
  const choose = () => isCode(control) && store.state.chosen !== control && store.update({ chosen: control });
  // A finger does not hover, so its touch lights the place until a slider is moved.
  row.addEventListener("pointerenter", ({ buttons, pointerType }) => (!buttons || pointerType === "touch") && light());
  row.addEventListener("pointerleave", ({ pointerType }) => pointerType !== "touch" && unlight());
  row.addEventListener("pointercancel", unlight);
  row.addEventListener("pointerdown", choose);
  row.addEventListener("focusin", ({ target }) => {
    choose();
    if (target.matches(":focus-visible")) light();
  });
  row.addEventListener("focusout", ({ relatedTarget }) => row.contains(relatedTarget) || unlight());
  store.watchOnly(({ chosen }) => [chosen === control], ({ chosen }) => row.classList.toggle("chosen", chosen === control));
  return row;
}

function setUpSlider(store, control, row) {
  const part = (selector) => row.querySelector(selector);
  const slider = part("[type=range]");
  const { slider: limit, shown } = store.limitsOf(control);
  const startOf = (state) => (isCode(control) ? state.base[control] : 0);
  // The light goes out, since it would hide the change.
  const move = (value, isStep) => store.update({ ...store.moved(control, value), lit: null }, { isStep });
  Object.assign(slider, { min: -limit, max: limit });

  // A drag is one step to undo. So is a double click, whose first click already moves the slider.
  let hasMoved = false;
  let [lastPress, lastKey] = [-Infinity, -Infinity];
  function moveInGesture(value) {
    move(value, !hasMoved);
    hasMoved = true;
  }
  slider.addEventListener("pointerdown", ({ timeStamp }) => {
    if (timeStamp - lastPress > MILLISECONDS_IN_A_DOUBLE_CLICK) hasMoved = false;
    lastPress = timeStamp;
  });
  slider.addEventListener("input", () => moveInGesture(slider.valueAsNumber));
  slider.addEventListener("dblclick", () => moveInGesture(startOf(store.state)));
  addEventListener("popstate", () => (hasMoved = false));
  // Browsers disagree on how far an arrow key moves a slider without steps.
  slider.addEventListener("keydown", (event) => {
    hasMoved = false;
    if (!(event.key in ARROW_SIGNS) || event.altKey || event.metaKey) return;
    event.preventDefault();
    const value = slider.valueAsNumber + ARROW_SIGNS[event.key] * (event.shiftKey ? 0.01 : 0.1);
    move(clamp(value, -limit, limit), event.timeStamp - lastKey > MILLISECONDS_IN_A_RUN);
    lastKey = event.timeStamp;
  });
  for (const [end, value] of [[".low", -shown], [".high", shown]]) {
    part(end).title = `This picture at ${signed(value)}. Click to go there.`;
    part(end).addEventListener("click", () => move(value, true));
  }

  const values = (state) => [store.valueOf(control), startOf(state), isCode(control) ? state.second?.[control] : undefined];
  store.watchOnly(values, (state) => {
    const [at, base, second] = values(state);
    const isBeyond = Math.abs(at) > limit;
    slider.value = at;
    slider.setAttribute("aria-valuetext", signed(at));
    Object.assign(part(".value"), { textContent: signed(at), title: isBeyond ? "Beyond what the model saw in training" : "" });
    part(".value").classList.toggle("beyond", isBeyond);
    part(".mark.second").hidden = second === undefined;
    for (const [name, value] of Object.entries({ at, base, second: second ?? base })) {
      part(".track").style.setProperty(`--${name}`, clamp((value / limit + 1) / 2, 0, 1));
    }
  });
}

function setUpLabels(store, control, row) {
  const part = (selector) => row.querySelector(selector);
  const field = part(".name");
  field.placeholder = `code ${control}`;
  field.setAttribute("aria-label", isCode(control) ? `Name of code ${control}` : "Name of a taught control");

  store.watchOnly(({ names, taught }) => [names, taught], ({ taught }) => {
    const own = isCode(control) ? store.namesOf(control) : taught.filter(({ name }) => name === control);
    // Through `defaultValue`, which leaves alone what is being typed.
    const isUntouched = field.value === field.defaultValue;
    field.defaultValue = own.map(({ name }) => name).join(", ");
    if (isUntouched) field.value = field.defaultValue;
    part("[type=range]").setAttribute("aria-label", store.labelOf(control));

    const groups = own.filter(({ codes }) => codes?.length > 1);
    part(".remark").textContent = groups.map(({ codes }) => `${codes.indexOf(control) + 1} of ${codes.length}`).join(", ");
    const ends = own.find((entry) => entry.ends)?.ends;
    part(".meanings").hidden = !ends;
    for (const [index, end] of [...part(".meanings").children].entries()) end.textContent = ends?.[index] ?? "";
  });
}
