// A result as a layer of the map. Its tiles arrive as four planes of numbers, and are coloured here.

import { EDGES, styleOf } from "./colours.js";
import { SIDE, Tiles } from "./tiles.js";

const AREA = SIDE * SIDE;
const PLANES = ["positions", "confidence", "depth", "edges"];
const OUTLINE = 2; // pixels, inside each region
const SIDES = [[-1, 0], [1, 0], [0, -1], [0, 1]];

export const Overlay = Tiles.extend({
  // Also for a new version of the same layer.
  show(address, result) {
    this.result = result;
    this.setAddress(address);
  },

  async decode(reply) {
    const buffer = await reply.arrayBuffer();
    return Object.fromEntries(PLANES.map((name, n) => [name, new Uint8Array(buffer, n * AREA, AREA)]));
  },

  // The side in image pixels of a node at this height, where 0 is a leaf.
  nodeSide(height) {
    return this.result.leafSide * 2 ** height;
  },

  restyle(settings) {
    this.style = styleOf(this.result, settings);
    for (const tile of this.tiles.values()) this.paint(tile);
  },

  arrived(tile) {
    for (const changed of [tile, ...(this.style.outlines ? this.neighbours(tile) : [])]) this.paint(changed);
  },

  neighbours({ coords: { z, y, x } }) {
    return SIDES.map(([down, across]) => this.tileAt({ z, y: y + down, x: x + across }));
  },

  paint(tile) {
    if (!tile?.content) return;
    const { plane, colours, stripe, shown, boxes, outlines } = this.style;
    const { positions, confidence, edges, [plane]: values } = tile.content;
    const border = outlines && borders(positions, this.neighbours(tile).map((other) => other?.content?.positions));
    const picture = new ImageData(SIDE, SIDE);
    const pixels = new Uint32Array(picture.data.buffer);
    for (let i = 0; i < AREA; i++) {
      if (!shown[positions[i]]) continue;
      if (boxes && edges[i]) pixels[i] = EDGES[edges[i]];
      else if (outlines && border[i]) pixels[i] = colours[values[i]];
      else if (confidence[i] === 0 && (i + Math.floor(i / SIDE)) % 8 < 3) pixels[i] = stripe;
      else if (!outlines) pixels[i] = colours[values[i]];
    }
    tile.getContext("2d").putImageData(picture, 0, 0);
  },

  // What is drawn at a point of the image, or nothing if its tile has not come.
  at(point) {
    const z = Math.round(this._map.getZoom());
    const { x, y } = this._map.project(point, z).floor();
    const planes = this.tileAt({ z, y: Math.floor(y / SIDE), x: Math.floor(x / SIDE) })?.content;
    if (!planes) return null;
    const [position, confidence, depth] = PLANES.map((name) => planes[name][(y % SIDE) * SIDE + (x % SIDE)]);
    return { label: this.result.classes[position - 1], confidence, depth };
  },
});

// The pixels near another class. `neighbours` has the positions of the tile on each of SIDES, if it has come.
function borders(positions, neighbours) {
  const found = new Uint8Array(AREA);
  SIDES.forEach(([down, across], side) => {
    for (let reach = 1; reach <= OUTLINE; reach++) {
      for (let i = 0; i < AREA; i++) {
        const y = ((i / SIDE) | 0) + down * reach;
        const x = (i % SIDE) + across * reach;
        const other = y >= 0 && y < SIDE && x >= 0 && x < SIDE ? positions : neighbours[side];
        const beyond = other?.[(y & (SIDE - 1)) * SIDE + (x & (SIDE - 1))];
        if (beyond && beyond !== positions[i]) found[i] = 1;
      }
    }
  });
  return found;
}
