// Marked pictures, by name, so that a file without a thumbnail can be marked too.

let marks = new Set(recall("marks", []));
let cleared = [];

const markedText = () => [...marks].map((name) => `${name}\n`).join("");

function setMarks(some, isMarked) {
  for (const name of some) {
    if (isMarked) marks.add(name);
    else marks.delete(name);
  }
  remember("marks", [...marks]);
  showMarks();
}

function markBox(name, properties = {}) {
  const box = make("input", { type: "checkbox", checked: marks.has(name), ariaLabel: `Mark ${name}`, ...properties });
  box.dataset.marks = name;
  box.onchange = () => setMarks([box.dataset.marks], box.checked);
  return box;
}

/** A button that marks all these names, or unmarks them if they all are marked. */
function markAllButton(text, getNames) {
  const button = make("button", {}, text);
  button.onclick = () => setMarks(getNames(), !getNames().every((name) => marks.has(name)));
  return button;
}

function showMarks() {
  for (const box of document.querySelectorAll("[data-marks]")) box.checked = marks.has(box.dataset.marks);
  byId("mark-count").textContent = marks.size.toLocaleString("en");
  byId("marked-names").value = markedText();
  byId("copy").disabled = byId("save").disabled = !marks.size;
  byId("clear").disabled = !marks.size && !cleared.length;
  byId("clear").textContent = !marks.size && cleared.length ? "Undo" : "Clear";
  byId("copied").textContent = "";
}

function startMarks() {
  byId("copy").onclick = async () => {
    try {
      await navigator.clipboard.writeText(markedText());
      byId("copied").textContent = "Copied.";
    } catch {
      byId("marked-names").select();
      byId("copied").textContent = "The browser did not allow that. The list is selected: copy it yourself.";
    }
  };
  byId("save").onclick = () => download(new Blob([markedText()], { type: "text/plain" }), "marked.txt");
  byId("clear").onclick = () => {
    if (marks.size) setMarks((cleared = [...marks]), false);
    else setMarks(cleared, true);
  };
  // Another tab must not have its marks overwritten by this one's older list.
  addEventListener("storage", () => {
    marks = new Set(recall("marks", []));
    showMarks();
  });
  showMarks();
}
