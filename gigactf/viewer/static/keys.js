// The keyboard. Each key is bound with its description, from which the panel's list is made.

import { byId, element } from "./text.js";

const actions = new Map();

// `keys` maps values of KeyboardEvent.key to actions.
export function bindKeys(label, description, keys) {
  for (const [key, action] of Object.entries(keys)) actions.set(key, action);
  byId("keys").append(element("dt", {}, label), element("dd", {}, description));
}

function belongsToControl({ target, key }) {
  if (target.matches("select, [type=search]")) return !key.startsWith("Page");
  return target.matches("[type=range], [type=radio]") && key.startsWith("Arrow");
}

document.addEventListener("keydown", (event) => {
  const shortcut = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
  if (shortcut || belongsToControl(event) || !actions.has(event.key)) return;
  event.preventDefault();
  actions.get(event.key)();
});
