// The scale bar.

import { byId, length } from "./text.js";

const LONGEST = 160;

export function addScaleBar(stage) {
  function show() {
    byId("scale").hidden = !stage.scene;
    if (!stage.scene) return;
    const unit = stage.scene.pixelWidth ?? 1;
    const perScreenPixel = unit / 2 ** stage.map.getZoom();
    const longest = LONGEST * perScreenPixel;
    const power = 10 ** Math.floor(Math.log10(longest));
    const round = power * ([5, 2].find((step) => step * power <= longest) ?? 1);
    byId("scale-bar").style.width = `${round / perScreenPixel}px`;
    byId("scale-text").textContent = length(round / unit, stage.scene.pixelWidth);
  }
  stage.map.on("zoomend viewreset", show);
  stage.on("scene", show);
}
