// The map, and the picture and overlays of the scene that is on it.
// It fires "scene" for another scene or version, "restyle" after that or new settings, "progress" and "failure".

import { bindKeys } from "./keys.js";
import { Overlay } from "./overlay.js";
import { onSettings, settings } from "./settings.js";
import { element } from "./text.js";
import { Picture, SIDE } from "./tiles.js";

// A point's latitude is its row in the image, and its longitude its column.
const PIXELS = L.extend({}, L.CRS.Simple, { transformation: new L.Transformation(1, 0, 1, 0) });
const CLOSEST = 3;
const MARGIN = 16;
const PAN = 80;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Stage extends L.Evented {
  scene = null;
  picture = null;
  overlays = new Map(); // by the layer's name

  constructor() {
    super();
    const options = { attributionControl: false, fadeAnimation: false, keyboard: false, wheelPxPerZoomLevel: 120 };
    this.map = L.map("map", { crs: PIXELS, ...options }).setView([0, 0], 0);
    const fit = element("a", { id: "fit", href: "#", role: "button", title: "Show the whole image (F)" }, "Fit");
    L.DomEvent.disableClickPropagation(fit);
    L.DomEvent.on(fit, "click", L.DomEvent.preventDefault).on(fit, "click", this.fit, this);
    this.map.zoomControl.getContainer().append(fit);
    this.map.on("zoomanim", () => (this.zooming = true)).on("zoomend", () => (this.zooming = false));
    this.map.on("resize", () => this.scene && this.limitZoom());
    const pan = (x, y) => () => this.map.panBy([x * PAN, y * PAN], { animate: false });
    const [zoomIn, zoomOut] = [() => this.map.zoomIn(), () => this.map.zoomOut()];
    const arrows = { ArrowLeft: pan(-1, 0), ArrowRight: pan(1, 0), ArrowUp: pan(0, -1), ArrowDown: pan(0, 1) };
    bindKeys("Arrows", "Pan", arrows);
    bindKeys("+ − F", "Zoom in, out, or to fit", { "+": zoomIn, "=": zoomIn, "-": zoomOut, f: () => this.fit() });
    onSettings(() => this.restyle());
  }

  get address() {
    return `images/${this.scene.address}`;
  }

  // A new version of the scene that is shown takes its place tile by tile. Any other starts at `view`, or at Fit.
  show(scene, view) {
    const frame = (of) => JSON.stringify([of?.address, of?.height, of?.width, of?.picture?.version]);
    const another = frame(scene) !== frame(this.scene);
    const kept = new Set(another ? [] : scene?.layers.map(({ name }) => name));
    for (const [name, overlay] of this.overlays) if (!kept.has(name)) overlay.remove();
    if (another) this.picture?.remove();
    const previous = this.overlays;
    Object.assign(this, { scene, overlays: new Map() });
    if (scene) this.bounds = L.latLngBounds([0, 0], [scene.height, scene.width]);
    if (another) this.picture = scene?.picture && this.newLayer(Picture);
    scene?.layers.forEach((result, n) => {
      const overlay = (kept.has(result.name) && previous.get(result.name)) || this.newLayer(Overlay);
      overlay.setZIndex(n + 2).show(`${this.address}/layers/${result.version}`, result);
      this.overlays.set(result.name, overlay);
    });
    if (scene) this.limitZoom();
    if (scene && view) this.go(view.centre, view.zoom);
    else if (another) this.fit();
    this.fire("scene");
    this.restyle();
  }

  newLayer(Kind) {
    return new Kind({ bounds: this.bounds }).on("progress failure", (event) => this.fire(event.type, event));
  }

  restyle() {
    if (this.picture) {
      this.picture.setAddress(`${this.address}/picture/${this.scene.picture.version}/${this.bands()}`);
      this.picture.addTo(this.map);
    }
    [...this.overlays].forEach(([name, overlay], n) => {
      overlay.restyle(settings);
      this.map[(settings.layers[name] ?? n === 0) ? "addLayer" : "removeLayer"](overlay);
    });
    this.fire("restyle").fire("progress");
  }

  // Those shown as red, green and blue.
  bands() {
    const { bands, usualBands } = this.scene.picture;
    return settings.bands[JSON.stringify(bands)] ?? usualBands;
  }

  shown() {
    return [...this.overlays.values()].filter((overlay) => this.map.hasLayer(overlay));
  }

  isBusy() {
    return [this.picture, ...this.shown()].some((layer) => layer?.isBusy());
  }

  zoomToFit(height, width) {
    const { x, y } = this.map.getSize().subtract([2 * MARGIN, 2 * MARGIN]);
    return Math.log2(Math.max(Math.min(x / width, y / height), 2 ** -20));
  }

  limitZoom() {
    const zoom = this.zoomToFit(this.scene.height, this.scene.width);
    Object.assign(this.map.options, { minZoom: Math.floor(zoom), maxZoom: Math.max(Math.ceil(zoom), CLOSEST) });
  }

  fit() {
    if (this.scene) this.go(this.bounds.getCenter(), this.zoomToFit(this.scene.height, this.scene.width));
  }

  // To the nearest view that shows some of the image. Zooming by hand snaps to whole steps, where tiles are sharpest.
  go({ lat, lng }, wanted) {
    // Leaflet drops a new view while it animates a zoom.
    if (this.zooming) return void this.map.once("zoomend", () => this.scene && this.go({ lat, lng }, wanted));
    const centre = [clamp(lat, 0, this.scene.height), clamp(lng, 0, this.scene.width)];
    const zoom = clamp(wanted, this.map.getMinZoom(), this.map.getMaxZoom());
    const step = Math.round(zoom);
    const side = Math.round(SIDE * 2 ** (zoom - step)); // tiles of a whole number of pixels leave no seams
    this.map.options.zoomSnap = 0;
    this.map.setView(centre, step + Math.log2(side / SIDE), { animate: false });
    this.map.options.zoomSnap = 1;
  }
}
