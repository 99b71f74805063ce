// Taking attributes from the second picture: a code at a time, or a named group at once.

import { isCode } from "./store.js";

// Where each code stood before it was taken, so that giving it back keeps the user's own edit.
const given = new Map();

function isTaken({ codes, second }, group) {
  return Boolean(second) && group.every((code) => codes[code] === second[code]);
}

function toggle(store, group) {
  const { base, codes, second } = store.state;
  const keyOf = (code) => `${code};${base}`;
  const isBack = isTaken(store.state, group);
  for (const code of group) if (codes[code] !== second[code]) given.set(keyOf(code), codes[code]);
  const values = group.map((code) => [code, isBack ? (given.get(keyOf(code)) ?? base[code]) : second[code]]);
  store.setCodes(Object.fromEntries(values), { isStep: true });
}

function takeButton(store, text, group) {
  const button = Object.assign(document.createElement("button"), { className: "small take", textContent: text });
  button.addEventListener("click", () => toggle(store, group));
  return button;
}

export function addTakeButton(store, control, holder) {
  if (!isCode(control)) return;
  const button = holder.appendChild(takeButton(store, "Take", [control]));
  store.watchOnly(({ codes, second, names }) => [codes[control], second, names], (state) => {
    button.hidden = !state.second;
    button.ariaLabel = `Take ${store.labelOf(control)}`;
    button.ariaPressed = isTaken(state, [control]);
  });
}

export function setUpGroups(store) {
  const holder = document.getElementById("groups");
  let groups = [];
  store.watchOnly(({ names }) => [names], ({ names }) => {
    groups = names.filter(({ codes }) => codes.length > 1);
    holder.replaceChildren(...groups.map(({ name, codes }) => takeButton(store, `Take ${name} (${codes.join(", ")})`, codes)));
  });
  store.watch((state) => {
    holder.hidden = !state.second || groups.length === 0;
    for (const [index, { codes }] of groups.entries()) holder.children[index].ariaPressed = isTaken(state, codes);
  });
}
