// Renaming in place. Enter or leaving the field saves, and Escape takes the typing back.

import { ask, connection, get } from "./api.js";
import { attempt, showMessage } from "./message.js";
import { isCode, presentName } from "./store.js";

// One request at a time, so that answers cannot overtake each other.
let queue = Promise.resolve();

/** Sends a change of names, or asks for them, and takes over the answer. */
export function updateNames(store, send) {
  const done = queue.then(send).then(({ names, taught, identity = store.model.identity }) => {
    if (identity !== store.model.identity) return location.reload();
    const fresh = Object.entries({ names, taught }).filter(([key, list]) => JSON.stringify(list) !== JSON.stringify(store.state[key]));
    const changes = Object.fromEntries(fresh);
    if (changes.taught) {
      const shifts = store.state.shifts.map(([name, amount]) => [presentName(taught, name, store.idOf(name)), amount]);
      changes.shifts = shifts.filter(([name]) => taught.some((control) => control.name === name));
    }
    store.update(changes);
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
    await updateNames(store, () => ask("control", { control, text, identity }));
  }

  // Those that stood in the field when the typing began; another tab may have added more since.
  let shown = null;
  let sending = null;
  let awaitsServer = false;

  async function send() {
    const text = field.value;
    if (text === sending) return;
    if (text === field.defaultValue) return takeBack();
    [sending, awaitsServer] = [text, false];
    try {
      if (isCode(control)) await updateNames(store, () => ask("name", { code: control, text, shown, identity }));
      else await renameTaught(text);
    } catch (error) {
      awaitsServer = Boolean(error.isOutage);
      field.setAttribute("aria-invalid", "true");
      throw error;
    } finally {
      sending = null;
    }
    shown = null;
    if (field.value === text) takeBack();
  }

  field.addEventListener("input", () => {
    shown ??= store.namesOf(control).map(({ name }) => name);
    awaitsServer = false;
  });
  field.addEventListener("change", attempt(send));
  connection.addEventListener("back", () => awaitsServer && attempt(send)());
  field.addEventListener("keydown", ({ key, isComposing }) => {
    // After a failure the text is unchanged, so the browser reports no change.
    if (key === "Enter" && !isComposing && field.hasAttribute("aria-invalid")) attempt(send)();
    if (key !== "Escape") return;
    shown = null;
    takeBack();
  });
}
