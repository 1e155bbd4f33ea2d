// A result as a layer of the map. Its tiles arrive as four planes of numbers, and are coloured here.

export const SIDE = 256;
const AREA = SIDE * SIDE;

export const RAMPS = {
  confidence: [[165, 0, 38], [230, 75, 50], [253, 174, 97], [255, 240, 160], [50, 120, 190]],
  depth: [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]],
};

function along(ramp, fraction) {
  const place = Math.min(Math.max(fraction, 0), 1) * (ramp.length - 1);
  const low = Math.min(Math.floor(place), ramp.length - 2);
  return ramp[low].map((value, band) => value + (ramp[low + 1][band] - value) * (place - low));
}

const packed = (colour, opacity) => new Uint32Array(Uint8ClampedArray.of(...colour, 255 * opacity).buffer)[0];

// As in Barron and Malik's Figure 1: white between boxes of one class, and black between classes.
const EDGES = [0, packed([255, 255, 255], 0.7), packed([0, 0, 0], 1)];

export async function request(address, signal) {
  const reply = await fetch(address, { signal });
  if (!reply.ok) throw new Error(await reply.text());
  return reply;
}

export const Overlay = L.GridLayer.extend({
  initialize(address, result, options) {
    L.GridLayer.prototype.initialize.call(this, options);
    Object.assign(this, { address, result, hidden: new Set(), loaded: new Map() });
    this.on("tileunload", ({ tile, coords }) => {
      tile.loading.abort();
      this.loaded.delete(key(coords));
    });
  },

  createTile(coords, done) {
    const tile = Object.assign(document.createElement("canvas"), { width: SIDE, height: SIDE });
    tile.loading = new AbortController();
    request(`${this.address}/${key(coords)}`, tile.loading.signal)
      .then((reply) => reply.arrayBuffer())
      .then((buffer) => {
        tile.planes = [0, 1, 2, 3].map((plane) => new Uint8Array(buffer, plane * AREA, AREA));
        this.loaded.set(key(coords), tile);
        this.paint(tile);
        done(null, tile);
      })
      .catch((error) => tile.loading.signal.aborted || done(error, tile));
    return tile;
  },

  // The side in image pixels of a node at this height, where 0 is a leaf.
  nodeSide(height) {
    return this.result.leafSide * 2 ** height;
  },

  restyle({ mode, opacity, boxes }) {
    const { classes, fullDepth, top } = this.result;
    const [plane, colourOf] =
      mode === "confidence" ? [1, (percent) => along(RAMPS.confidence, percent / 100)]
      : mode === "depth" && fullDepth ? [2, (depth) => along(RAMPS.depth, 1 - (fullDepth - depth) / (top || 1))]
      : [0, (position) => classes[position - 1]?.colour ?? [0, 0, 0]];
    const colours = Uint32Array.from({ length: 256 }, (_, value) => packed(colourOf(value), opacity));
    const stripe = packed([0, 0, 0], Math.min(1.6 * opacity, 1));
    if (mode === "confidence") colours[0] = packed([255, 255, 255], opacity);
    const shown = Uint8Array.from({ length: 256 }, (_, position) => position && !this.hidden.has(position));
    this.style = { plane, colours, stripe, shown, boxes };
    for (const tile of this.loaded.values()) this.paint(tile);
  },

  paint(tile) {
    const { plane, colours, stripe, shown, boxes } = this.style;
    const [positions, confidence, , edges] = tile.planes;
    const values = tile.planes[plane];
    const picture = new ImageData(SIDE, SIDE);
    const pixels = new Uint32Array(picture.data.buffer);
    for (let i = 0; i < AREA; i++) {
      if (!shown[positions[i]]) continue;
      if (boxes && edges[i]) pixels[i] = EDGES[edges[i]];
      else if (confidence[i] === 0 && (i + Math.floor(i / SIDE)) % 8 < 3) pixels[i] = stripe;
      else pixels[i] = colours[values[i]];
    }
    tile.getContext("2d").putImageData(picture, 0, 0);
  },

  // What is drawn at a point of the image, or nothing if its tile has not come.
  at(point) {
    const z = Math.round(this._map.getZoom());
    const { x, y } = this._map.project(point, z).floor();
    const tile = this.loaded.get(key({ z, y: Math.floor(y / SIDE), x: Math.floor(x / SIDE) }));
    if (!tile) return null;
    const [position, confidence, depth] = tile.planes.map((plane) => plane[(y % SIDE) * SIDE + (x % SIDE)]);
    return { label: this.result.classes[position - 1], confidence, depth };
  },
});

const key = ({ z, y, x }) => `${z}/${y}/${x}`;
