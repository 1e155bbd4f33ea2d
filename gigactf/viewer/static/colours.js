// From a layer's numbers to colours.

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
export const EDGES = [0, packed([255, 255, 255], 0.7), packed([0, 0, 0], 1)];

// Thin lines need more opacity than areas: these are solid at the opacity that the page starts with.
const OUTLINE_GAIN = 2.25;

// Which plane is drawn, and tables from its values to pixels.
export function styleOf({ classes, fullDepth, top }, { mode, opacity: percent, boxes, hiddenClasses }) {
  const [opacity, outlines] = [percent / 100, mode === "outlines"];
  const [plane, colourOf] =
    mode === "confidence" ? ["confidence", (value) => (value ? along(RAMPS.confidence, value / 100) : [255, 255, 255])]
    : mode === "depth" && fullDepth ? ["depth", (depth) => along(RAMPS.depth, 1 - (fullDepth - depth) / (top || 1))]
    : ["positions", (position) => classes[position - 1]?.colour ?? [0, 0, 0]];
  const table = (type, valueOf) => type.from({ length: 256 }, (_, value) => valueOf(value));
  return {
    plane,
    outlines,
    boxes,
    colours: table(Uint32Array, (value) => packed(colourOf(value), outlines ? OUTLINE_GAIN * opacity : opacity)),
    stripe: packed([0, 0, 0], (outlines ? 0.6 : 1.6) * opacity),
    shown: table(Uint8Array, (position) => position && !hiddenClasses.includes(classes[position - 1]?.name)),
  };
}
