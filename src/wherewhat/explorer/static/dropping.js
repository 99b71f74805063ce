// Files that are chosen, dropped or pasted.

import { attempt, showMessage } from "./message.js";

/** `button` opens the file chooser in `holder`, or tells of the `obstacle`. */
export function onFilesChosen(holder, button, use, obstacle) {
  const chooser = holder.querySelector("[type=file]");
  button.addEventListener("click", () => (obstacle ? showMessage(obstacle) : chooser.click()));
  chooser.addEventListener("change", () => {
    const files = [...chooser.files];
    chooser.value = ""; // so that the same file can be chosen again
    if (files.length) use(files);
  });
}

/** `openers` has a function for each zone, which takes a list of files. Elsewhere is "base". */
export function setUpDropping(openers) {
  const zoneOf = (event) => event.target.closest?.("[data-drop]");

  function highlight(isDragging, over) {
    document.body.classList.toggle("dragging", isDragging);
    for (const zone of document.querySelectorAll("[data-drop]")) zone.classList.toggle("over", zone === over);
  }

  const open = attempt(async (transfer, zone) => {
    const role = zone?.dataset.drop ?? (document.querySelector("dialog[open]") ? null : "base");
    const files = await filesIn(transfer);
    if (!role || !files.length) return;
    await openers[role](files);
    // Of two files dropped together, the other becomes the second picture.
    if (role === "base" && files.length === 2) await openers.second(files.slice(1));
  });

  document.addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    highlight(true, zoneOf(event));
  });
  document.addEventListener("dragleave", (event) => event.relatedTarget || highlight(false));
  document.addEventListener("drop", (event) => {
    highlight(false);
    if (event.dataTransfer.files.length === 0) return;
    event.preventDefault();
    open(event.dataTransfer, zoneOf(event));
  });
  document.addEventListener("paste", (event) => event.clipboardData.files.length && open(event.clipboardData, zoneOf(event)));
}

async function filesIn({ items }) {
  const given = [...items].filter(({ kind }) => kind === "file").map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? filesBelow(entry) : [item.getAsFile()];
  });
  return (await Promise.all(given)).flat();
}

async function filesBelow(entry) {
  if (entry.name.startsWith(".")) return [];
  if (entry.isFile) return [await new Promise((...ends) => entry.file(...ends))];
  const [reader, entries] = [entry.createReader(), []];
  for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length; ) entries.push(...some);
  return (await Promise.all(entries.map(filesBelow))).flat();
}
