// Teaching a control from two groups of examples.

import { ask, upload } from "./api.js";
import { onFilesChosen } from "./dropping.js";
import { showMessage } from "./message.js";
import { updateNames } from "./naming.js";

const WEAK_SEPARATION = 0.7;
const EDITABLE = 0.5;
const BOTH_SIDES = "Add pictures to both sides first.";

const byId = (id) => document.getElementById(id);

// One at a time: a browser has few connections to a server, and the sliders need one.
let reading = Promise.resolve();
// Each file that could not be read is named, until the next try to teach.
const problems = new Set();

function note(text) {
  if (text) problems.add(text);
  else problems.clear();
  Object.assign(byId("lesson-note"), { hidden: !text, textContent: [...problems].join("\n") });
}

/** Returns, by side, the function that adds files to it. */
export function setUpTeaching(store) {
  const { cannot_rename: cannotRename, cannot_project: cannotProject, identity } = store.model;
  const [dialog, field, learn] = ["lesson", "lesson-name", "lesson-learn"].map(byId);
  const [having, lacking] = ["with", "without"].map((id) => setUpSide(store.model, byId(id)));
  const obstacle = cannotProject ?? (cannotRename && "A taught control is kept in the model file, and this model has none.");

  async function teach() {
    await reading;
    if (!having.codes().length || !lacking.codes().length) throw new Error(BOTH_SIDES);
    const name = field.value.normalize().trim();
    let answer = null;
    await updateNames(store, async () => (answer = await ask("teach", { name, having: having.codes(), lacking: lacking.codes(), identity })));
    field.value = "";
    for (const side of [having, lacking]) side.clear();
    dialog.close();
    store.update({ place: null, query: "" });
    [...document.querySelectorAll(".code")].find((row) => row.dataset.taught === name)?.querySelector("[type=range]").focus();
    const { separation } = store.state.taught.find((control) => control.name === name);
    if (separation !== null && separation < WEAK_SEPARATION) {
      showMessage(`“${name}” hardly tells your two groups apart (${separation.toFixed(2)}, where 0.5 is chance). More examples may help.`);
    } else if (answer.obedience < EDITABLE) {
      showMessage(`The decoder reproduces little of “${name}” (obedience ${answer.obedience.toFixed(2)}), so its slider may be faint.`);
    }
  }

  byId("teach").setAttribute("aria-disabled", Boolean(obstacle));
  byId("teach").addEventListener("click", () => (obstacle ? showMessage(obstacle) : dialog.showModal()));
  byId("lesson-close").addEventListener("click", () => dialog.close());
  dialog.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (learn.hasAttribute("aria-busy")) return;
    learn.setAttribute("aria-busy", "true");
    note("");
    await teach().catch((error) => note(error.message));
    learn.removeAttribute("aria-busy");
  });
  return { with: having.add, without: lacking.add };
}

function setUpSide(model, side) {
  const [list, count, adder] = ["ul", ".count", ".add"].map((selector) => side.querySelector(selector));
  const examples = new Map(); // by list item; null until it has been read

  function recount() {
    const waiting = [...examples.values()].filter((example) => !example).length;
    const unlike = [...examples.values()].filter((example) => example?.warning).length;
    count.textContent = [examples.size - waiting || "", waiting && `reading ${waiting}…`, unlike && `${unlike} unlike the training pictures`]
      .filter(Boolean).join(", ");
    side.classList.toggle("busy", waiting > 0);
  }

  function remove(item) {
    examples.delete(item);
    item.remove();
    recount();
  }

  async function read(file, item, button) {
    if (!examples.has(item)) return;
    try {
      const example = await upload(model, "example", file);
      if (examples.has(item)) examples.set(item, example);
      button.append(Object.assign(new Image(), { src: example.original, alt: "" }));
      button.classList.toggle("unlike", Boolean(example.warning));
      recount();
    } catch (error) {
      remove(item);
      note(error.message.includes(file.name) ? error.message : `${file.name}: ${error.message}`);
    }
  }

  function add(files) {
    if (problems.has(BOTH_SIDES)) note("");
    const room = model.most_examples - examples.size;
    if (files.length > room) note(`A side takes ${model.most_examples} pictures here. For more, use wherewhat teach.`);
    for (const file of files.slice(0, room)) {
      const item = list.appendChild(document.createElement("li"));
      const label = `Remove ${file.name}`;
      const button = item.appendChild(Object.assign(document.createElement("button"), { type: "button", title: label, ariaLabel: label }));
      button.addEventListener("click", () => {
        remove(item);
        adder.focus();
      });
      examples.set(item, null);
      reading = reading.then(() => read(file, item, button));
    }
    recount();
  }

  onFilesChosen(side, adder, add);
  return {
    add,
    codes: () => [...examples.values()].filter(Boolean).map(({ codes }) => codes),
    clear: () => [...examples.keys()].forEach(remove),
  };
}
