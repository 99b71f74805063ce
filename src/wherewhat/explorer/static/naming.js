// Renaming a code in place. Enter or leaving the field saves, and Escape takes the typing back.

import { ask } from "./api.js";
import { attempt, showMessage } from "./message.js";

// One rename at a time, so that answers cannot overtake each other.
let queue = Promise.resolve();

export function setUpName(store, code, field) {
  const { cannot_rename: cannotRename, identity } = store.model;
  const saved = () => store.namesOf(code).join(", ");
  field.placeholder = `code ${code}`;
  field.setAttribute("aria-label", `Name of code ${code}`);
  field.readOnly = Boolean(cannotRename);

  async function rename(text) {
    try {
      store.update(await ask("name", { code, text, identity }));
    } finally {
      if (field.value === text) field.value = saved();
    }
  }

  field.addEventListener("change", () => {
    const text = field.value;
    if (text !== saved()) queue = queue.then(attempt(() => rename(text)));
  });
  field.addEventListener("keydown", ({ key }) => {
    if (key === "Escape") field.value = saved();
    else if (cannotRename && (key.length === 1 || key === "Enter")) showMessage(cannotRename);
  });
  if (cannotRename) field.addEventListener("click", () => showMessage(cannotRename));

  // Only a change of this code's own names may replace what is being typed.
  let shown = null;
  store.watch(() => {
    if (shown !== saved()) field.value = shown = saved();
  });
}
