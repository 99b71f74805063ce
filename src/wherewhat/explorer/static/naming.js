// Renaming in place. Enter or leaving the field saves, and Escape takes the typing back.

import { ask, connection, get } from "./api.js";
import { attempt, showMessage } from "./message.js";
import { isCode } from "./store.js";

// One request at a time, so that answers cannot overtake each other.
let queue = Promise.resolve();

/** Sends a change of names, or asks for them, and takes over the answer. */
export function updateNames(store, send) {
  const done = queue.then(send).then(({ names, taught, identity = store.model.identity }) => {
    if (identity !== store.model.identity) return location.reload();
    const fresh = Object.entries({ names, taught }).filter(([key, list]) => JSON.stringify(list) !== JSON.stringify(store.state[key]));
    store.update(Object.fromEntries(fresh));
  });
  queue = done.catch(() => {});
  return done;
}

/** Another tab, a command or a new server may have changed them. */
export function keepNamesFresh(store) {
  const refresh = () => updateNames(store, () => get("names")).catch(() => {});
  addEventListener("focus", refresh);
  connection.addEventListener("back", refresh);
}

export function setUpName(store, control, field) {
  const { cannot_rename: cannotRename, identity } = store.model;
  if (cannotRename) {
    field.addEventListener("click", () => showMessage(cannotRename));
    return;
  }
  Object.assign(field, { readOnly: false, tabIndex: 0, title: "Click to rename" });

  function takeBack() {
    field.value = field.defaultValue;
    field.removeAttribute("aria-invalid");
  }

  async function renameTaught(text) {
    if (!text.trim() && !confirm(`Remove the control “${control}” from the model?`)) return;
    const amount = store.valueOf(control);
    await updateNames(store, () => ask("control", { control, text, identity }));
    const renamed = text.normalize().trim();
    store.update(store.moved(control, 0));
    if (renamed) store.update(store.moved(renamed, amount));
  }

  // Those that stood in the field when the typing began; another tab may have added more since.
  let shown = null;
  field.addEventListener("input", () => (shown ??= store.namesOf(control).map(({ name }) => name)));
  field.addEventListener("change", attempt(async () => {
    const text = field.value;
    try {
      if (text === field.defaultValue) return takeBack();
      if (isCode(control)) await updateNames(store, () => ask("name", { code: control, text, shown, identity }));
      else await renameTaught(text);
    } catch (error) {
      field.setAttribute("aria-invalid", "true");
      throw error;
    }
    shown = null;
    if (field.value === text) takeBack();
  }));
  field.addEventListener("keydown", ({ key }) => {
    if (key !== "Escape") return;
    shown = null;
    takeBack();
  });
}
