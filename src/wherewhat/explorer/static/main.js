// Asks the server what the model is like, and puts the page together.

import { keepAddress, readAddress } from "./address.js";
import { describeModel } from "./api.js";
import { setUpDropping } from "./dropping.js";
import { setUpGrid } from "./grid.js";
import { attempt } from "./message.js";
import { setUpSaving } from "./saving.js";
import { setUpSliders } from "./sliders.js";
import { setUpSources } from "./sources.js";
import { setUpStage } from "./stage.js";
import { Store } from "./store.js";
import { setUpGroups } from "./transfer.js";

async function start() {
  const model = await describeModel();
  document.title = `${model.title} · wherewhat explorer`;
  document.getElementById("title").textContent = model.title;
  document.getElementById("facts").textContent = model.facts.join(" · ");
  document.body.classList.toggle("crisp", model.crisp);
  document.body.style.setProperty("--aspect", model.aspect);

  const store = new Store(model, readAddress(model));
  setUpStage(store);
  setUpGrid(store);
  setUpSliders(store);
  setUpGroups(store);
  setUpDropping(setUpSources(store));
  setUpSaving(store);
  keepAddress(store);
  document.querySelector("main").hidden = false;
}

attempt(start)();
