// Taking attributes from the second picture: a code at a time, or a named group at once.

function isTaken({ codes, second }, group) {
  return Boolean(second) && group.every((code) => codes[code] === second[code]);
}

function toggle(store, group) {
  const { base, second } = store.state;
  const source = isTaken(store.state, group) ? base : second;
  store.setCodes(Object.fromEntries(group.map((code) => [code, source[code]])), { isStep: true });
}

export function setUpTake(store, code, button) {
  button.addEventListener("click", () => toggle(store, [code]));
  store.watch((state) => {
    button.hidden = !state.second;
    button.setAttribute("aria-label", `Take ${store.labelOf(code)}`);
    button.setAttribute("aria-pressed", isTaken(state, [code]));
  });
}

export function setUpGroups(store) {
  const holder = document.getElementById("groups");
  let names = null;
  let buttons = [];
  store.watch((state) => {
    if (names !== state.names) {
      names = state.names;
      buttons = names.filter(({ codes }) => codes.length > 1).map((group) => groupButton(store, group));
      holder.replaceChildren(...buttons.map(({ button }) => button));
    }
    holder.hidden = !state.second || buttons.length === 0;
    for (const { button, codes } of buttons) button.setAttribute("aria-pressed", isTaken(state, codes));
  });
}

function groupButton(store, { name, codes }) {
  const button = document.createElement("button");
  button.className = "take";
  button.textContent = `Take ${name} (${codes.join(", ")})`;
  button.addEventListener("click", () => toggle(store, codes));
  return { button, codes };
}
