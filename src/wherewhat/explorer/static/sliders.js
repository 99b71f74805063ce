// A row for each code, with the dead ones folded away.

import { setUpName } from "./naming.js";
import { sameCodes } from "./store.js";
import { setUpTake } from "./transfer.js";

const ARROWS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 };

const signed = (value) => `${value <= -0.005 ? "−" : "+"}${Math.abs(value).toFixed(2)}`;

export function setUpSliders(store) {
  const { codes: entries, cannot_rename: cannotRename } = store.model;
  const dead = entries.filter((entry) => !entry.active);
  const fold = document.getElementById("dead");
  for (const entry of entries) {
    const list = entry.active ? document.getElementById("active") : fold.querySelector("ul");
    list.append(row(store, entry));
  }
  fold.hidden = dead.length === 0;
  fold.querySelector("summary").textContent =
    `${dead.length} dead code${dead.length === 1 ? "" : "s"}, with little or no effect`;
  document.getElementById("collapsed").hidden = dead.length < entries.length;
  const order = store.model.ordered_by_tpl ? "Largest TPL first." : "In the model's order.";
  document.getElementById("codes-hint").textContent =
    `${order}${cannotRename ? "" : " Click a name to change it."}`;

  const reset = document.getElementById("reset");
  reset.addEventListener("click", () => store.setCodes(store.state.base, { isStep: true }));
  // Not `disabled`, which would drop the keyboard's focus.
  store.watch(({ codes, base }) => reset.setAttribute("aria-disabled", sameCodes(codes, base)));
}

function row(store, { code, tpl, strength, ends }) {
  const { slider_limit: limit, shown_limit: shown, distance } = store.model;
  const item = document.getElementById("code").content.firstElementChild.cloneNode(true);
  const part = (selector) => item.querySelector(selector);
  const slider = part("[type=range]");

  item.dataset.code = part(".number").textContent = code;
  Object.assign(part(".low"), { src: ends[0], title: `An example at −${shown}` });
  Object.assign(part(".high"), { src: ends[1], title: `An example at +${shown}` });
  part(".bar").title = `TPL ${Number(tpl.toPrecision(3))} (${distance})`;
  part(".bar i").style.width = `${strength * 100}%`;
  Object.assign(slider, { min: -limit, max: limit });
  setUpName(store, code, part(".name"));
  setUpTake(store, code, part(".take"));

  const choose = () => store.state.chosen !== code && store.update({ chosen: code });
  item.addEventListener("focusin", choose);
  item.addEventListener("pointerdown", choose);
  slider.addEventListener("input", () => store.setCodes({ [code]: slider.valueAsNumber }));
  slider.addEventListener("dblclick", () => store.setCodes({ [code]: store.state.base[code] }));
  // Browsers disagree on how far an arrow key moves a slider without steps.
  slider.addEventListener("keydown", (event) => {
    if (!(event.key in ARROWS) || event.altKey || event.metaKey) return;
    event.preventDefault();
    const moved = slider.valueAsNumber + ARROWS[event.key] * (event.shiftKey ? 0.01 : 0.1);
    store.setCodes({ [code]: Math.min(Math.max(moved, -limit), limit) });
  });

  const place = (value) => Math.min(Math.max((value / limit + 1) / 2, 0), 1);
  store.watch(({ codes, base, second, chosen }) => {
    item.classList.toggle("chosen", chosen === code);
    slider.value = codes[code];
    slider.setAttribute("aria-label", store.labelOf(code));
    slider.setAttribute("aria-valuetext", signed(codes[code]));
    part(".value").textContent = signed(codes[code]);
    part(".mark.second").hidden = !second;
    for (const [name, values] of Object.entries({ at: codes, base, second: second ?? base })) {
      part(".track").style.setProperty(`--${name}`, place(values[code]));
    }
  });
  return item;
}
