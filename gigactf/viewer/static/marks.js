// The marks on the map: those that are saved, and sketches of those that are not yet.

import { requestJson } from "./requests.js";

const OUTLINE = { color: "#111", weight: 1.25, opacity: 0.9, fillOpacity: 0.55, interactive: false };

function colourOf(stage, name) {
  const found = stage.scene.marking.classes.find((label) => label.name.toLowerCase() === name?.toLowerCase());
  return found ? `rgb(${found.colour})` : "#fff";
}

// An edit with `points`, as the server will shape it.
export class Sketch {
  constructor(stage, edit) {
    const colour = colourOf(stage, edit.class);
    const style = edit.radius ? { color: colour, opacity: 0.7 } : { ...OUTLINE, fill: true, fillColor: colour };
    Object.assign(this, { edit, map: stage.map });
    this.line = L.polyline([], { ...style, className: "sketch", interactive: false, noClip: true }).addTo(this.map);
    this.redraw = () => this.draw();
    this.map.on("zoomend", this.redraw);
    this.draw();
  }

  add(point) {
    this.edit.points.push(point);
    this.draw();
  }

  // A polygon's next corner follows the pointer. The first point is doubled, so that a dot shows.
  draw(pointer) {
    const { points, radius } = this.edit;
    this.line.setLatLngs([points[0], ...points, pointer ?? points.at(-1)].map(([x, y]) => [y, x]));
    if (radius) this.line.setStyle({ weight: 2 * radius * 2 ** this.map.getZoom() });
  }

  remove() {
    this.line.remove();
    this.map.off("zoomend", this.redraw);
  }
}

export function addMarks(stage, project) {
  const renderer = L.canvas({ padding: 0.3 });
  const drawn = new Map(); // by key
  const sketches = new Map(); // by edit
  let shown = { address: null, version: "0" };
  let fetching = false;

  function draw({ class: name, geometry }) {
    const pointToLayer = (_, point) => L.circleMarker(point, { renderer, radius: 4 });
    return Object.assign(L.geoJSON(geometry, { renderer, pointToLayer, interactive: false }), { name }).addTo(stage.map);
  }

  function keepOnly(keys) {
    for (const [key, layer] of drawn) if (!keys.has(key)) drawn.delete(key) && layer.remove();
  }

  async function follow() {
    if (shown.address !== stage.address) {
      keepOnly(new Set());
      shown = { address: stage.address, version: "0" };
    }
    if (fetching) return;
    const [asked, wanted] = [shown, stage.scene.marking.version];
    if (asked.version !== wanted) {
      fetching = true;
      const { version, keys, marks } = await requestJson(`${asked.address}/marks/${asked.version}`).finally(() => (fetching = false));
      if (asked === shown) {
        keepOnly(new Set(keys));
        for (const [key, mark] of Object.entries(marks)) if (!drawn.has(key)) drawn.set(key, draw(mark));
        shown.version = version;
      }
      if (asked !== shown || wanted !== stage.scene.marking.version) return follow();
    }
    for (const layer of drawn.values()) layer.setStyle({ ...OUTLINE, fillColor: colourOf(stage, layer.name) });
    sketchUnsaved(true);
  }

  // A sketch stays until the saved marks are there to take its place.
  function sketchUnsaved(marksAreCurrent) {
    const unsaved = project.outbox.edits.filter(({ points, image }) => points && image === stage.scene?.name);
    for (const edit of unsaved) if (!sketches.has(edit)) sketches.set(edit, new Sketch(stage, edit));
    if (!marksAreCurrent) return;
    for (const [edit, sketch] of sketches) if (!unsaved.includes(edit)) sketches.delete(edit) && sketch.remove();
  }

  const update = () => project.browsing.attempt(follow);
  stage.on("scene", update);
  project.on("refreshed", () => stage.scene && update());
  project.outbox.on("change", () => sketchUnsaved(false));
}
