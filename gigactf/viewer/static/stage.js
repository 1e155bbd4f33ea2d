// The map: one image, its overlays, the scale bar and what is under the cursor.

import { Overlay, SIDE, request } from "./overlay.js";
import { byId, count, element, length, named, span, swatch } from "./text.js";

// A point's latitude is its row in the image, and its longitude its column.
const PIXELS = L.extend({}, L.CRS.Simple, { transformation: new L.Transformation(1, 0, 1, 0) });
const CLOSEST = 3;
const MARGIN = 16;
const LONGEST_BAR = 160;

export class Stage {
  constructor(address, scene, report) {
    this.scene = scene;
    this.bounds = L.latLngBounds([0, 0], [scene.height, scene.width]);
    this.map = L.map("map", { crs: PIXELS, attributionControl: false, fadeAnimation: false, wheelPxPerZoomLevel: 120 });
    const tiling = { bounds: this.bounds, minZoom: -Infinity, maxZoom: Infinity, updateWhenZooming: false };
    this.overlays = scene.layers.map(
      (result, n) => new Overlay(`${address}/layers/${n}`, result, { ...tiling, zIndex: n + 2 }),
    );
    this.layers = [...this.overlays];
    if (scene.hasPicture) {
      const options = { ...tiling, maxNativeZoom: 0, className: "picture" };
      this.layers.push(L.tileLayer(`${address}/picture/{z}/{y}/{x}`, options).addTo(this.map));
    }
    for (const layer of this.layers) {
      layer.on("loading load remove", () => this.showProgress());
      // A picture that fails to load does not say why, so it is asked for again.
      layer.on("tileerror", ({ tile, error }) => (tile.src ? request(tile.src).catch(report) : report(error)));
    }
    const fit = element("a", { id: "fit", href: "#", role: "button", title: "Show the whole image" }, "Fit");
    L.DomEvent.disableClickPropagation(fit);
    L.DomEvent.on(fit, "click", L.DomEvent.preventDefault).on(fit, "click", this.fit, this);
    this.map.zoomControl.getContainer().append(fit);
    this.map.on("zoomend viewreset", () => this.showScale());
    this.map.on("mousemove", ({ latlng }) => this.showCursor(latlng));
    this.map.on("mouseout zoomstart unload", () => (byId("cursor").hidden = true));
    this.map.on("resize", () => this.limitZoom());
    this.limitZoom();
  }

  fittingZoom() {
    const { x, y } = this.map.getSize().subtract([2 * MARGIN, 2 * MARGIN]);
    return Math.log2(Math.max(Math.min(x / this.scene.width, y / this.scene.height), 2 ** -20));
  }

  limitZoom() {
    const zoom = this.fittingZoom();
    Object.assign(this.map.options, { minZoom: Math.floor(zoom), maxZoom: Math.max(Math.ceil(zoom), CLOSEST) });
  }

  fit() {
    this.go(this.bounds.getCenter(), this.fittingZoom());
  }

  // Zooming by hand snaps to whole steps, where tiles are sharpest.
  go(centre, zoom) {
    const step = Math.round(zoom);
    const side = Math.round(SIDE * 2 ** (zoom - step)); // tiles of a whole number of pixels leave no seams
    this.map.options.zoomSnap = 0;
    this.map.setView(centre, step + Math.log2(side / SIDE), { animate: false });
    this.map.options.zoomSnap = 1;
  }

  shown() {
    return this.overlays.filter((overlay) => this.map.hasLayer(overlay));
  }

  showProgress() {
    const busy = this.layers.some((layer) => this.map.hasLayer(layer) && layer.isLoading());
    document.querySelector("main").ariaBusy = busy;
  }

  showScale() {
    const unit = this.scene.pixelWidth ?? 1;
    const perScreenPixel = unit / 2 ** this.map.getZoom();
    const longest = LONGEST_BAR * perScreenPixel;
    const power = 10 ** Math.floor(Math.log10(longest));
    const round = power * ([5, 2].find((step) => step * power <= longest) ?? 1);
    byId("scale-bar").style.width = `${round / perScreenPixel}px`;
    byId("scale-text").textContent = length(round / unit, this.scene.pixelWidth);
  }

  showCursor(point) {
    const rows = this.shown().map((overlay) => {
      const found = overlay.at(point);
      if (!found?.label) return found && element("div", { className: "row quiet" }, "No label");
      const { label, confidence, depth } = found;
      return element(
        "div", { className: "row" }, swatch(label.colour), named(label.name),
        confidence ? span("", `${confidence}%`) : span("alarm", "unlike training"),
        depth && span("quiet", `depth ${depth} of ${overlay.result.fullDepth}`),
      );
    });
    const place = `x ${count(Math.floor(point.lng))}\u2003y ${count(Math.floor(point.lat))}`;
    byId("cursor").replaceChildren(...rows.filter(Boolean), element("div", { className: "quiet" }, place));
    byId("cursor").hidden = !this.bounds.contains(point);
  }
}
