// The panel's part about how layers are drawn: the mode with its scale, the opacity and the boxes.

import { RAMPS } from "./colours.js";
import { bindKeys } from "./keys.js";
import { changeSettings, settings } from "./settings.js";
import { byId, element, length } from "./text.js";

const MOST_LABELS = 5;

// The caption, and a label for each of the evenly spaced ticks.
function scaleOf(mode, tree, pixelSize) {
  if (mode === "confidence") return ["Chance that a label is right", ["0%", "25%", "50%", "75%", "100%"]];
  const { top } = tree.result;
  const every = Math.ceil(top / (MOST_LABELS - 1)) || 1;
  const side = (height) => (height % every ? "" : length(tree.nodeSide(height), pixelSize));
  return ["Side of the box that decided, down to a leaf", Array.from({ length: top + 1 }, (_, n) => side(top - n))];
}

export function addControls(stage) {
  function hintAtBoxes() {
    const widest = Math.max(...stage.shown().map((overlay) => overlay.nodeSide(overlay.result.top ?? 0)));
    const tooSmall = widest > 0 && widest * 2 ** Math.round(stage.map.getZoom()) < stage.scene.smallestBox;
    byId("boxes-hint").hidden = !(settings.boxes && tooSmall);
  }

  function showRamp(mode, tree) {
    byId("ramp").hidden = !RAMPS[mode];
    byId("map").classList.toggle("grey", mode in RAMPS && settings.opacity > 0 && stage.shown().length > 0);
    if (!RAMPS[mode]) return;
    const [caption, labels] = scaleOf(mode, tree, stage.scene.pixelSize);
    byId("ramp-caption").textContent = caption;
    byId("ticks").replaceChildren(...labels.map((label) => element("li", {}, element("span", {}, label))));
    byId("ramp-bar").style.background = `linear-gradient(90deg, ${RAMPS[mode].map((colour) => `rgb(${colour})`)})`;
  }

  stage.on("restyle", () => {
    byId("controls").hidden = !stage.scene;
    if (!stage.scene) return;
    const tree = [...stage.shown(), ...stage.overlays.values()].find((overlay) => overlay.result.fullDepth);
    const mode = settings.mode === "depth" && !tree ? "classes" : settings.mode;
    byId("depth-mode").hidden = !tree;
    byId("modes").querySelector(`[value=${mode}]`).checked = true;
    byId("opacity").value = settings.opacity;
    byId("percent").value = `${settings.opacity}%`;
    byId("boxes").checked = settings.boxes;
    byId("boxes-name").textContent = tree ? "Boxes where inference stopped" : "Tile borders";
    hintAtBoxes();
    showRamp(mode, tree);
  });
  stage.map.on("zoomend viewreset", hintAtBoxes);
  byId("modes").oninput = ({ target }) => changeSettings({ mode: target.value });
  byId("opacity").oninput = ({ target }) => changeSettings({ opacity: target.valueAsNumber });
  byId("boxes").oninput = ({ target }) => changeSettings({ boxes: target.checked });
  const toggle = (mode) => () => changeSettings({ mode: settings.mode === mode ? "classes" : mode });
  bindKeys("O C", "Toggle outlines, or confidence", { o: toggle("outlines"), c: toggle("confidence") });
}
