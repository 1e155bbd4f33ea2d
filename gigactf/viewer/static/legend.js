// The panel's list of the scene's layers and their classes.

import { changeSettings, settings } from "./settings.js";
import { byId, count, element, named, share, span, swatch } from "./text.js";

export function addLegend(stage) {
  let checks = []; // each check box, with the function that tells whether it is on

  function toggle(isOn, turn, ...children) {
    const box = element("input", { type: "checkbox", onchange: () => changeSettings(turn(box.checked)) });
    checks.push([box, isOn]);
    return element("label", { className: "row" }, box, ...children);
  }

  function classRow({ name, colour, area, share: fraction }) {
    const others = () => settings.hiddenClasses.filter((hidden) => hidden !== name);
    return toggle(
      () => !settings.hiddenClasses.includes(name),
      (on) => ({ hiddenClasses: on ? others() : [...others(), name] }),
      swatch(colour), named(name), span("quiet", area), span("share", share(fraction)),
    );
  }

  function section(overlay) {
    const { name, model, tile, stride, classes, unfamiliar, partial } = overlay.result;
    const kind = tile ? `Tiles of ${count(tile)} px${stride === tile ? "" : `, every ${count(stride)}`}` : "Quad-tree";
    const turn = (on) => ({ layers: { ...settings.layers, [name]: on } });
    const title = toggle(() => stage.map.hasLayer(overlay), turn, named(name));
    const hatching = [span("swatch hatched"), named("Unlike anything in training"), span("share", share(unfamiliar))];
    return element(
      "section", {},
      element("h2", {}, title, element("span", { className: "quiet", title: `Model ${model}` }, kind)),
      partial && element("p", { className: "partial" }, `Partial result: ${partial}`),
      ...classes.map(classRow),
      unfamiliar > 0 && element("div", { className: "row" }, ...hatching),
    );
  }

  stage.on("scene", () => {
    checks = [];
    byId("layers").replaceChildren(...[...stage.overlays.values()].map(section));
  });
  stage.on("restyle", () => checks.forEach(([box, isOn]) => (box.checked = isOn())));
}
