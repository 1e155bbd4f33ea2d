// The keyboard. Each key is bound with its description, from which the panel's list is made.

import { byId, element } from "./text.js";

const actions = new Map();
const releases = new Map();

// `keys` maps values of KeyboardEvent.key, or names such as "Ctrl+Shift+z", to actions.
// One that returns false leaves the key to the browser.
export function bindKeys(label, description, keys) {
  for (const [key, action] of Object.entries(keys)) actions.set(key, action);
  byId("keys").append(element("dt", {}, label), element("dd", {}, description));
}

// `hold` is told when the key goes down, and when it comes up or the window loses the focus.
export function bindHeldKey(label, description, key, hold) {
  bindKeys(label, description, { [key]: () => void hold(true) });
  releases.set(key, () => hold(false));
}

function belongsToControl({ target, key }) {
  if (target.matches("select, [type=search]")) return !key.startsWith("Page");
  if (target.matches("[type=text]")) return true;
  if (key === " ") return target.matches(":focus-visible:not(#map)") && !byId("map").matches(":hover");
  return target.matches("[type=range], [type=radio]") && key.startsWith("Arrow");
}

function nameOf(event) {
  if (event.getModifierState("AltGraph")) return event.key;
  if (event.altKey) return null;
  return event.ctrlKey || event.metaKey ? `Ctrl+${event.shiftKey ? "Shift+" : ""}${event.key.toLowerCase()}` : event.key;
}

document.addEventListener("keydown", (event) => {
  const action = actions.get(nameOf(event));
  if (action && !belongsToControl(event) && action() !== false) event.preventDefault();
});
document.addEventListener("keyup", ({ key }) => releases.get(key.toLowerCase())?.());
addEventListener("blur", () => releases.forEach((release) => release()));
