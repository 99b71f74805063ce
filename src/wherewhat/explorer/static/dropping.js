// Files that are dropped or pasted. Anywhere but on the second card they become the start.

import { attempt } from "./message.js";

export function setUpDropping(openers) {
  const holdsFiles = (event) => event.dataTransfer.types.includes("Files");
  const zoneOf = (event) => event.target.closest?.("[data-drop]");

  function highlight(isDragging, over) {
    document.body.classList.toggle("dragging", isDragging);
    for (const zone of document.querySelectorAll("[data-drop]")) {
      zone.classList.toggle("over", zone === over);
    }
  }

  // Of two files dropped together, the first is the start and the other the second picture.
  const open = attempt(async ([first, other], role) => {
    await openers[role](first);
    if (other && role === "base") await openers.second(other);
  });

  document.addEventListener("dragover", (event) => {
    if (!holdsFiles(event)) return;
    event.preventDefault();
    highlight(true, zoneOf(event));
  });
  document.addEventListener("dragleave", (event) => event.relatedTarget || highlight(false));
  document.addEventListener("drop", (event) => {
    highlight(false);
    if (event.dataTransfer.files.length === 0) return;
    event.preventDefault();
    open(event.dataTransfer.files, zoneOf(event)?.dataset.drop ?? "base");
  });
  document.addEventListener("paste", (event) => {
    if (event.clipboardData.files.length === 0) return;
    open(event.clipboardData.files, zoneOf(event)?.dataset.drop ?? "base");
  });
}
