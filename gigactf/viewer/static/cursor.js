// The box that tells what is under the pointer. It follows the map and the labels too, as they move under it.

import { requestJson } from "./requests.js";
import { byId, count, element, named, span, swatch } from "./text.js";

const line = (text) => element("div", { className: "quiet" }, text);

function labelRow(overlay, point) {
  const found = overlay.at(point);
  if (!found?.label) return found && element("div", { className: "row quiet" }, "No label");
  const { label, confidence, depth } = found;
  return element(
    "div", { className: "row" }, swatch(label.colour), named(label.name),
    confidence ? span("", `${confidence}%`) : span("alarm", "unlike training"),
    depth && span("quiet", `depth ${depth} of ${overlay.result.fullDepth}`),
  );
}

function coordinateLines({ map, lonLat }, crs) {
  const degrees = (value, signs) => `${value.replace("-", "")}° ${signs[+value.startsWith("-")]}`;
  return [
    lonLat && `${degrees(lonLat[1], "NS")}\u2003${degrees(lonLat[0], "EW")}`,
    map && `${map}` !== `${lonLat}` && `X ${map[0]}\u2003Y ${map[1]}`,
    crs,
  ].filter(Boolean).map(line);
}

export function addCursor(stage) {
  let pointer = null; // its last event over the map
  let wanted = null; // the address of its pixel's coordinates
  let answered = null;
  let asking = false;

  // The server knows every CRS. One request is in flight at a time, and the last is for where the pointer rests.
  async function showCoordinates() {
    if (asking || !wanted || wanted === answered) return;
    const [address, { crs }] = [wanted, stage.scene];
    asking = true;
    const coordinates = await requestJson(address).catch(() => ({}));
    [asking, answered] = [false, address];
    byId("coordinates").replaceChildren(...coordinateLines(coordinates, crs));
    show();
  }

  function show() {
    const point = pointer && stage.scene && stage.map.mouseEventToLatLng(pointer);
    const [y, x] = point ? [Math.floor(point.lat), Math.floor(point.lng)] : [-1, -1];
    const inside = y >= 0 && x >= 0 && y < stage.scene.height && x < stage.scene.width;
    wanted = inside && stage.scene.crs ? `${stage.address}/coordinates/${y}/${x}` : null;
    byId("cursor").hidden = !inside;
    byId("coordinates").hidden = !wanted;
    byId("coordinates").classList.toggle("pending", wanted !== answered);
    if (!inside) return;
    const rows = stage.shown().map((overlay) => labelRow(overlay, point));
    byId("labels").replaceChildren(...rows.filter(Boolean), line(`x ${count(x)}\u2003y ${count(y)}`));
    showCoordinates();
  }

  for (const type of ["mousemove", "wheel", "mouseleave"]) {
    const track = (event) => {
      pointer = type === "mouseleave" ? null : event;
      show();
    };
    stage.map.getContainer().addEventListener(type, track, { passive: true });
  }
  stage.map.on("move moveend", show);
  stage.on("progress", show).on("scene", () => (answered = null));
}
