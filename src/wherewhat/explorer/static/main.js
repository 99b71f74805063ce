// Asks the server what the model is like, and puts the page together.

import { Album } from "./album.js";
import { connection, get, post } from "./api.js";
import { setUpBox } from "./box.js";
import { setUpBrush } from "./brush.js";
import { setUpDropping } from "./dropping.js";
import { setUpGrid } from "./grid.js";
import { attempt } from "./message.js";
import { keepNamesFresh, setUpName } from "./naming.js";
import { setUpPage } from "./page.js";
import { addGifButton, setUpSaving } from "./saving.js";
import { setUpSources } from "./sources.js";
import { setUpStage } from "./stage.js";
import { setUpTeaching } from "./teaching.js";
import { addTakeButton, setUpGroups } from "./transfer.js";

async function start() {
  const model = await get("model");
  const album = new Album(model);
  document.title = `${model.title} · wherewhat explorer`;

  async function drawPreviews(vectors, photo) {
    const response = await (photo ? album.post(photo, "previews", { vectors }) : post("previews", { vectors }));
    return (await response.json()).pictures;
  }

  function decorate(own, control, row) {
    setUpName(own, control, row.querySelector(".name"));
    addTakeButton(own, control, row.querySelector(".actions"));
    addGifButton(own, album, control, row.querySelector(".actions"));
  }

  const store = setUpPage(model, drawPreviews, { decorate, drawsQuickly: true });
  const sources = setUpSources(store, album);
  setUpStage(store, album);
  setUpBox(store, album, sources.reframe);
  setUpBrush(store, album);
  setUpGrid(store);
  setUpGroups(store);
  setUpDropping({ base: sources.open, second: sources.openSecond, ...setUpTeaching(store) });
  setUpSaving(store, album);
  keepNamesFresh(store);
  document.querySelector("main").hidden = false;
}

connection.addEventListener("back", () => document.querySelector("main").hidden && location.reload());
attempt(start)();
