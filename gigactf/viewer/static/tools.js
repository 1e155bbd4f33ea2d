// The panel's choice of a tool and a brush size, with undo and redo.

import { bindHeldKey, bindKeys } from "./keys.js";
import { changeSettings, settings } from "./settings.js";
import { addSection, byId, element } from "./text.js";

const TOOLS = { brush: ["Brush", "b"], polygon: ["Polygon", "p"], eraser: ["Eraser", "e"], move: ["Move", "m"] };
const [SMALLEST, LARGEST] = [2, 160]; // screen pixels

export function addTools(stage, project) {
  const choices = Object.entries(TOOLS).map(([tool, [name, key]]) => {
    const radio = element("input", { type: "radio", name: "tool", value: tool });
    radio.oninput = () => changeSettings({ tool });
    return element("label", { title: `${name} (${key.toUpperCase()})` }, radio, name);
  });
  const tools = element("div", { id: "tools", className: "choices", role: "radiogroup" }, ...choices);
  const resize = (size) => changeSettings({ brush: Math.min(Math.max(size, SMALLEST), LARGEST) });
  const size = element("input", { id: "brush", type: "range", min: SMALLEST, max: LARGEST });
  size.oninput = () => resize(size.valueAsNumber);
  const [undo, redo] = ["undo", "redo"].map((action) => () => project.edit({ action, image: stage.scene.name }));
  const buttons = [element("button", { id: "undo", onclick: undo }, "Undo"), element("button", { id: "redo", onclick: redo }, "Redo")];
  const saved = element("span", { id: "saved", className: "quiet", role: "status" });
  addSection(tools, element("label", { className: "row" }, "Size", size), element("div", { className: "row actions" }, ...buttons, saved));

  stage.on("restyle", () => {
    tools.querySelector(`[value=${settings.tool}]`).checked = true;
    size.value = settings.brush;
    [byId("undo").disabled, byId("redo").disabled] = [!stage.scene.marking.canUndo, !stage.scene.marking.canRedo];
  });
  project.outbox.on("change", () => {
    const { edits, trouble } = project.outbox;
    saved.textContent = trouble ? `${edits.length} not saved` : edits.length ? "Saving…" : "All saved";
    saved.dataset.waiting = edits.length;
    saved.className = trouble ? "alarm" : "quiet";
  });

  const keys = Object.entries(TOOLS).map(([tool, [, key]]) => [key, () => changeSettings({ tool })]);
  bindKeys("B P E M", "Brush, polygon, eraser, or move", Object.fromEntries(keys));
  bindKeys(", .", "Smaller or larger brush", {
    ",": () => resize(Math.floor(settings.brush / 1.25)), ".": () => resize(Math.ceil(settings.brush * 1.25)),
  });
  bindKeys("Ctrl+Z", "Undo; with Shift, redo", { "Ctrl+z": undo, "Ctrl+Shift+z": redo, "Ctrl+y": redo });
  bindHeldKey("H", "Hold to see the image alone", "h", (held) => byId("map").classList.toggle("bare", held));
}
