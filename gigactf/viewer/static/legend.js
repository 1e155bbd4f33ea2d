// The panel's part about the results on the stage: their classes, and how they are drawn.

import { RAMPS } from "./overlay.js";
import { byId, count, element, length, named, share, span, swatch } from "./text.js";

function toggle(checked, change, ...children) {
  const box = element("input", { type: "checkbox", checked, onchange: () => change(box.checked) });
  return element("label", { className: "row" }, box, ...children);
}

function section(stage, overlay) {
  const { name, model, tile, stride, classes, unfamiliar, partial } = overlay.result;
  const kind = tile ? `Tiles of ${count(tile)} px${stride === tile ? "" : `, every ${count(stride)}`}` : "Quad-tree";
  const made = element("section", { className: stage.map.hasLayer(overlay) ? "" : "off" });
  const showLayer = (on) => {
    stage.map[on ? "addLayer" : "removeLayer"](overlay);
    made.classList.toggle("off", !on);
    restyle(stage);
  };
  const title = toggle(stage.map.hasLayer(overlay), showLayer, named(name));
  const rows = classes.map((label, n) => {
    const showClass = (on) => {
      overlay.hidden[on ? "delete" : "add"](n + 1);
      restyle(stage);
    };
    const figures = [span("quiet", label.area), span("share", share(label.share))];
    return toggle(true, showClass, swatch(label.colour), named(label.name), ...figures);
  });
  if (unfamiliar > 0) {
    const parts = [span("swatch hatched"), named("Unlike anything in training"), span("share", share(unfamiliar))];
    rows.push(element("div", { className: "row" }, ...parts));
  }
  const about = element("span", { className: "quiet", title: `Model ${model}` }, kind);
  if (partial) rows.unshift(element("p", { className: "partial" }, `Partial result: ${partial}`));
  made.append(element("h2", {}, title, about), ...rows);
  return made;
}

export function showLegend(stage) {
  const tree = stage.scene.layers.some((result) => result.fullDepth);
  byId("depth-mode").hidden = !tree;
  if (!tree && mode() === "depth") document.querySelector("#modes input").checked = true;
  byId("layers").replaceChildren(...stage.overlays.map((overlay) => section(stage, overlay)));
  for (const id of ["modes", "opacity", "boxes"]) byId(id).oninput = () => restyle(stage);
  stage.map.on("zoomend viewreset", () => hintAtBoxes(stage));
  restyle(stage);
}

const mode = () => document.querySelector("#modes :checked").value;

function restyle(stage) {
  const style = { mode: mode(), opacity: byId("opacity").value / 100, boxes: byId("boxes").checked };
  for (const overlay of stage.overlays) overlay.restyle(style);
  byId("percent").value = `${byId("opacity").value}%`;
  const tree = [...stage.shown(), ...stage.overlays].find((overlay) => overlay.result.fullDepth);
  byId("boxes-name").textContent = tree ? "Boxes where inference stopped" : "Tile borders";
  hintAtBoxes(stage);
  byId("ramp").hidden = !RAMPS[style.mode];
  byId("map").classList.toggle("grey", !byId("ramp").hidden && style.opacity > 0 && stage.shown().length > 0);
  if (byId("ramp").hidden) return;
  const stopped = (height) => length(tree.nodeSide(height), stage.scene.pixelSize);
  const ends = style.mode === "depth" ? [`Early: ${stopped(tree.result.top)}`, `Leaf: ${stopped(0)}`] : ["1%", "100%"];
  [byId("ramp-low").textContent, byId("ramp-high").textContent] = ends;
  byId("ramp-bar").style.background = `linear-gradient(90deg, ${RAMPS[style.mode].map((colour) => `rgb(${colour})`)})`;
}

function hintAtBoxes(stage) {
  const widest = Math.max(...stage.shown().map((overlay) => overlay.nodeSide(overlay.result.top ?? 0)));
  const tooSmall = widest > 0 && widest * 2 ** Math.round(stage.map.getZoom()) < stage.scene.smallestBox;
  byId("boxes-hint").hidden = !(byId("boxes").checked && tooSmall);
}
