// The choice of the bands that are shown as red, green and blue.

import { changeSettings, settings } from "./settings.js";
import { byId } from "./text.js";

export function addBands(stage) {
  const menus = [...byId("bands").querySelectorAll("select")];
  stage.on("scene", () => {
    const names = stage.scene?.picture?.bands ?? [];
    byId("bands").hidden = names.length < 2 || `${names}` === "red,green,blue";
    if (byId("bands").hidden) return;
    menus.forEach((menu, channel) => {
      menu.replaceChildren(...names.map((name) => new Option(name)));
      menu.selectedIndex = stage.bands()[channel];
    });
  });
  byId("bands").onchange = () => {
    const chosen = { [JSON.stringify(stage.scene.picture.bands)]: menus.map((menu) => menu.selectedIndex) };
    changeSettings({ bands: { ...settings.bands, ...chosen } });
  };
}
