// A picture is known by its place among those that the page holds. Names only ever become text.

const byId = (id) => document.getElementById(id);
const content = JSON.parse(byId("content").textContent);
const { names, thumbnails, codes, labels, misfits, sample } = content;
const bytes = Uint8Array.from(atob(content.levels), (letter) => letter.charCodeAt(0));
const levels = new DataView(bytes.buffer);

const valueOf = (code, place) =>
  code.low + code.step * levels.getUint16(2 * (code.code * names.length + place), true);
const titleOf = (code) => [`Control ${code.code}`, code.title || code.description].filter(Boolean).join(": ");
const figure = (value) => String(Number(value.toPrecision(3))).replace("-", "−");
const reading = (code, place) => `${code.title || `Control ${code.code}`}: ${figure(valueOf(code, place))}`;

/** The other pictures whose controls are nearest to this one's, the nearest first. */
function similarTo(place, count) {
  const distances = new Float64Array(names.length);
  for (const code of codes) {
    const own = valueOf(code, place);
    for (let other = 0; other < names.length; other++) distances[other] += (valueOf(code, other) - own) ** 2;
  }
  const others = [...names.keys()].filter((other) => other !== place);
  return others.sort((a, b) => distances[a] - distances[b]).slice(0, count);
}

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function download(blob, name) {
  const link = make("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

// Marks and choices are kept by the browser, for these pictures. A private window may refuse.

const storageKey = (name) => `wherewhat browse ${content.id} ${name}`;

function recall(name, otherwise) {
  try {
    return JSON.parse(localStorage.getItem(storageKey(name))) ?? otherwise;
  } catch {
    return otherwise;
  }
}

function remember(name, value) {
  try {
    localStorage.setItem(storageKey(name), JSON.stringify(value));
  } catch {
    byId("not-kept").hidden = false;
  }
}

/** Gives a field the value that it had before the reload, and calls `changed` from now on. */
function keepField(field, changed) {
  const property = field.type === "checkbox" ? "checked" : "value";
  const before = recall(field.id, field[property]);
  if (!field.options || [...field.options].some((option) => option.value === before)) field[property] = before;
  field.oninput = () => {
    remember(field.id, field[property]);
    changed();
  };
}
