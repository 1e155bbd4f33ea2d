// A layer of the map whose tiles are fetched and drawn on canvases. A subclass has `decode(reply)` and `paint(tile)`.

import { request } from "./requests.js";

export const SIDE = 256;
const key = ({ z, y, x }) => `${z}/${y}/${x}`;

export const Tiles = L.GridLayer.extend({
  options: { minZoom: -Infinity, maxZoom: Infinity, updateWhenZooming: false },

  initialize(options) {
    L.GridLayer.prototype.initialize.call(this, options);
    this.tiles = new Map();
    this.on("tileunload", ({ tile, coords }) => {
      tile.loading?.abort();
      this.tiles.delete(key(coords));
      this.fire("progress");
    });
  },

  // Tiles in view keep their pixels until those of the new address have come, so nothing flickers.
  setAddress(address) {
    if (address === this.address) return;
    this.address = address;
    for (const tile of this.tiles.values()) this.load(tile);
  },

  createTile(coords, done) {
    const tile = Object.assign(document.createElement("canvas"), { width: SIDE, height: SIDE, coords, done });
    this.tiles.set(key(coords), tile);
    this.load(tile);
    return tile;
  },

  async load(tile) {
    tile.loading?.abort();
    Object.assign(tile, { loading: new AbortController(), content: null });
    const { signal } = tile.loading;
    this.fire("progress");
    try {
      const content = await this.decode(await request(`${this.address}/${key(tile.coords)}`, { signal }));
      if (signal.aborted) return;
      tile.content = content;
      this.arrived(tile);
    } catch (error) {
      if (signal.aborted) return;
      tile.getContext("2d").clearRect(0, 0, SIDE, SIDE);
      this.fire("failure", { error });
    }
    tile.loading = null;
    tile.done(null, tile);
    this.fire("progress");
  },

  arrived(tile) {
    this.paint(tile);
  },

  tileAt(coords) {
    return this.tiles.get(key(coords));
  },

  // Leaflet's own isLoading() stays true if the last tiles leave the view before they come.
  isBusy() {
    return [...this.tiles.values()].some((tile) => tile.loading);
  },

  // As Leaflet's, but not rounded. Between whole zooms, rounding puts the edges of tiles inside pixels, as dark seams.
  _setZoomTransform(level, centre, zoom) {
    const scale = this._map.getZoomScale(zoom, level.zoom);
    const offset = level.origin.multiplyBy(scale).subtract(this._map._getNewPixelOrigin(centre, zoom));
    L.DomUtil.setTransform(level.el, offset, scale);
  },
});

export const Picture = Tiles.extend({
  options: { maxNativeZoom: 0, className: "picture" },

  decode: async (reply) => createImageBitmap(await reply.blob()),

  paint(tile) {
    const context = tile.getContext("2d");
    context.clearRect(0, 0, SIDE, SIDE);
    context.drawImage(tile.content, 0, 0);
    tile.content.close();
  },
});
