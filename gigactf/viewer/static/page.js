// The list of images, and which is shown. The address ends in #IMAGE/ZOOM/X/Y, so that a reload keeps the place.

import { showLegend } from "./legend.js";
import { request } from "./overlay.js";
import { Stage } from "./stage.js";
import { byId, count, element, length, named, span } from "./text.js";

let stage = null;
let chosen = null;

function tell(message) {
  byId("note").textContent = message;
  byId("note").hidden = !message;
}

function report(error) {
  const stopped = error instanceof TypeError && /fetch|load failed/i.test(error.message);
  tell(stopped ? "The viewer has stopped; run 'gigactf view' again." : error.message);
}

function clear(button, name) {
  chosen = button;
  for (const other of byId("images").children) other.ariaCurrent = other === button;
  button.scrollIntoView({ block: "nearest" });
  stage?.map.off("moveend", remember).remove();
  stage = null;
  byId("name").textContent = name;
  document.title = `${name} - gigactf`;
  tell("");
}

function showFailure(button, { name, message }) {
  clear(button, name);
  byId("size").textContent = "Not labelled";
  byId("controls").hidden = byId("scale").hidden = true;
  document.querySelector("main").ariaBusy = false;
  tell(message);
}

async function showImage(button, n, [zoom, x, y] = []) {
  chosen = button;
  document.querySelector("main").ariaBusy = true;
  const scene = await (await request(`images/${n}`)).json();
  if (chosen !== button) return; // another was picked meanwhile
  clear(button, scene.name);
  const resolution = scene.pixelSize ? ` at ${length(1, scene.pixelSize)}` : "";
  byId("size").textContent = `${count(scene.width)} × ${count(scene.height)} px${resolution}`;
  byId("controls").hidden = byId("scale").hidden = false;
  tell(scene.note);
  stage = new Stage(`images/${n}`, scene, report);
  stage.number = n;
  stage.map.addLayer(stage.overlays[0]).on("moveend", remember);
  if ([zoom, x, y].every(Number.isFinite)) stage.go([y, x], zoom);
  else stage.fit();
  showLegend(stage);
}

function remember() {
  const { lat, lng } = stage.map.getCenter();
  const place = [stage.number, +stage.map.getZoom().toFixed(3), Math.round(lng), Math.round(lat)];
  history.replaceState(null, "", `#${place.join("/")}`);
}

async function start() {
  const { images, failures } = await (await request("images")).json();
  const row = (show, ...children) => {
    const button = element("button", { className: "row", onclick: () => show(button) }, ...children);
    byId("images").append(button);
    return button;
  };
  const failed = failures.map((failure) =>
    row((button) => showFailure(button, failure), named(failure.name), span("alarm", "failed")),
  );
  const labelled = images.map(({ name, confidence, flagged, partial }, n) =>
    row(
      (button) => showImage(button, n).catch(report), named(name), flagged && span("alarm", "unfamiliar"),
      partial && span("partial", "partial"), span("share", confidence === null ? "" : `${confidence.toFixed(0)}%`),
    ),
  );
  const total = images.length + failures.length;
  byId("count").textContent = `${count(total)} images`;
  byId("list").hidden = total < 2;
  if (!images.length) return failed[0].click();
  const follow = () => {
    const [n, ...place] = location.hash.slice(1).split("/").map(Number);
    return labelled[n] ? showImage(labelled[n], n, place) : showImage(labelled[0], 0);
  };
  addEventListener("hashchange", () => follow().catch(report));
  await follow();
}

start().catch(report);
