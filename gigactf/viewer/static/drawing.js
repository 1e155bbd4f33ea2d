// From the pointer to strokes. With any tool, the right or middle button pans, as does Space with the left.

import { chosenClass } from "./classes.js";
import { bindHeldKey, bindKeys } from "./keys.js";
import { Sketch } from "./marks.js";
import { settings } from "./settings.js";
import { element } from "./text.js";

const STEP = 2; // screen pixels between the points of a brush stroke
const NEAR = 7; // and between those of a polygon; a click this near its first or last point closes it

export function addDrawing(stage, project) {
  const [{ map }, container] = [stage, stage.map.getContainer()];
  const ring = element("div", { id: "ring", hidden: true });
  container.append(ring);
  let sketch = null; // of the stroke that is under way
  let [pressed, panFrom, spaceHeld] = [false, null, false];

  const pointOf = (event) => {
    const { lng, lat } = map.mouseEventToLatLng(event);
    return [lng, lat];
  };
  const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]) * 2 ** map.getZoom();

  function begin(point) {
    const edit = { action: settings.tool === "eraser" ? "erase" : "paint", image: stage.scene.name, points: [point] };
    if (edit.action === "paint") edit.class = chosenClass(stage).name;
    if (settings.tool !== "polygon") edit.radius = settings.brush / 2 / 2 ** map.getZoom();
    sketch = Object.assign(new Sketch(stage, edit), { tool: settings.tool });
  }

  function end(keep = true) {
    if (keep && sketch && (sketch.edit.radius || sketch.edit.points.length > 2)) project.edit(sketch.edit);
    sketch?.remove();
    [sketch, pressed] = [null, false];
  }

  container.addEventListener("pointerdown", (event) => {
    if (!stage.scene || !event.isPrimary || event.target.closest(".leaflet-control")) return;
    document.activeElement.blur(); // keys go to the page again
    container.setPointerCapture(event.pointerId);
    if (event.button || spaceHeld || settings.tool === "move") return void (panFrom = event);
    const [point, points] = [pointOf(event), sketch?.edit.points];
    pressed = true;
    if (!sketch) begin(point);
    else if (points.length > 2 && [points[0], points.at(-1)].some((own) => apart(own, point) < NEAR)) end();
    else sketch.add(point);
  });

  container.addEventListener("pointermove", (event) => {
    const { x, y } = map.mouseEventToContainerPoint(event);
    ring.style.translate = `${x}px ${y}px`;
    ring.hidden = Boolean(event.target.closest(".leaflet-control"));
    if (panFrom) {
      map.panBy([panFrom.clientX - event.clientX, panFrom.clientY - event.clientY], { animate: false });
      panFrom = event;
    } else if (sketch && event.isPrimary) {
      const [point, { points, radius }] = [pointOf(event), sketch.edit];
      if (pressed && apart(point, points.at(-1)) >= (radius ? STEP : NEAR)) sketch.add(point);
      else if (!radius) sketch.draw(point);
    }
  });

  for (const type of ["pointerup", "pointercancel"]) {
    container.addEventListener(type, () => {
      [panFrom, pressed] = [null, false];
      if (sketch?.edit.radius) end();
    });
  }
  container.addEventListener("pointerleave", () => (ring.hidden = true));
  container.addEventListener("contextmenu", (event) => event.preventDefault());
  for (const handler of [map.dragging, map.doubleClickZoom, map.boxZoom]) handler.disable();

  // Whatever interrupts a stroke saves it as far as it has come.
  addEventListener("pagehide", () => end());
  stage.on("restyle", () => {
    if (sketch && (sketch.edit.image !== stage.scene.name || sketch.tool !== settings.tool)) end();
    container.dataset.tool = settings.tool;
    ring.style.setProperty("--size", `${settings.brush}px`);
  });

  bindHeldKey("Space", "Hold to pan by dragging; or use the right button", " ", (held) => {
    container.classList.toggle("panning", (spaceHeld = held));
  });
  const takeBack = () => (sketch?.edit.points.length > 1 ? (sketch.edit.points.pop(), sketch.draw()) : end(false));
  const whileDrawing = (action) => () => (sketch ? action() : false);
  bindKeys("Enter Esc", "Close the polygon, or drop it; Backspace takes a corner back", {
    Enter: whileDrawing(end), Escape: whileDrawing(() => end(false)), Backspace: whileDrawing(takeBack),
  });
}
