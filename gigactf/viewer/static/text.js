// Elements and numbers as the page writes them. Text is only ever appended, never parsed as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const span = (className, text) => element("span", { className }, text);

// Long names wrap and are never cut short, since they may differ anywhere.
export const named = (name) => span("name", name);

export function swatch(colour) {
  const made = span("swatch");
  made.style.backgroundColor = `rgb(${colour})`;
  return made;
}

export const count = (number) => Math.round(number).toLocaleString("en");

export function share(fraction) {
  if (fraction === null) return "";
  return fraction > 0 && fraction < 0.0005 ? "<0.1%" : `${(100 * fraction).toFixed(1)}%`;
}

// Each unit in metres, its name, and the length from which it is used.
const UNITS = [[1e3, "km", 1e3], [1, "m", 0.1], [1e-3, "mm", 1e-3], [1e-6, "µm", 0]];

// A length of so many image pixels: in metres if their size is known.
export function length(pixels, pixelSize) {
  const value = pixels * (pixelSize ?? 1);
  const [size, unit] = pixelSize ? UNITS.find(([, , from]) => value >= from * 0.9995) : [1, "px"];
  return `${(value / size).toLocaleString("en", { maximumSignificantDigits: 3 })} ${unit}`;
}
