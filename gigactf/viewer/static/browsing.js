// Which image is on the stage, and keeping it up with the runs that write to its folder.

import { readAddress, writeAddress } from "./address.js";
import { ImageList } from "./list.js";
import { requestJson } from "./requests.js";
import { byId, count, length } from "./text.js";

function tell(message) {
  byId("note").textContent = message ?? "";
  byId("note").hidden = !message;
}

function showHeading(name, scene) {
  byId("name").textContent = name;
  document.title = `${name} - gigactf`;
  const resolution = scene?.pixelSize ? ` at ${length(1, scene.pixelSize)}` : "";
  byId("size").textContent = scene ? `${count(scene.width)} × ${count(scene.height)} px${resolution}` : "Not labelled";
  byId("crs").textContent = scene?.crs ?? "";
}

export class Browsing {
  waiting = 0; // for so many lists and scenes
  turn = 0; // counts the choices of an image, so that only the last is shown
  refreshing = null;

  constructor(stage) {
    this.stage = stage;
    this.list = new ImageList((entry) => this.attempt(() => this.open(entry)));
    stage.on("progress", () => this.showProgress()).on("failure", ({ error }) => this.report(error));
    stage.map.on("moveend", () => stage.scene && writeAddress(stage.scene, stage.map));
    addEventListener("hashchange", () => this.attempt(() => this.follow()));
    addEventListener("focus", () => this.refresh()); // the user may be back from labelling again
  }

  // Ask for the list and the scene as they are now. The view stays where it is.
  refresh() {
    this.refreshing ??= this.attempt(async () => {
      const listing = await requestJson("images");
      const [text, { current }] = [JSON.stringify(listing), this.list];
      if (text !== this.listed) this.list.fill(listing); // else a click that brought the focus would lose its button
      this.listed = text;
      const entry = current && this.list.find(current.name, !current.address);
      await (entry && (this.stage.scene || !entry.address) ? this.open(entry) : this.follow());
    }).finally(() => (this.refreshing = null));
    return this.refreshing;
  }

  async follow() {
    const { name, view } = readAddress();
    const entry = this.list.find(name);
    await this.open(entry ?? this.list.first(), entry && view);
    if (name && !entry) tell(`There is no image named ${name} here; this is ${this.list.current.name}.`);
  }

  async open(entry, view) {
    const turn = ++this.turn;
    this.list.mark(entry);
    const scene = entry.address ? await requestJson(`images/${entry.address}`) : null;
    if (turn !== this.turn) return;
    showHeading(entry.name, scene);
    tell(scene ? scene.note : entry.message);
    if (view || JSON.stringify(scene) !== JSON.stringify(this.stage.scene)) this.stage.show(scene, view);
    // An image that is being labelled again keeps its place in the address, for when it is done.
    if (scene || readAddress().name !== entry.name) writeAddress(entry, scene && this.stage.map);
  }

  async attempt(work) {
    this.waiting++;
    this.showProgress();
    await work().catch((error) => this.report(error));
    this.waiting--;
    this.showProgress();
  }

  report(error) {
    if (error.outdated) this.refresh();
    else tell(error.message);
  }

  showProgress() {
    document.querySelector("main").setAttribute("aria-busy", this.waiting > 0 || this.stage.isBusy());
  }
}
