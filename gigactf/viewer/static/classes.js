// The panel's list of classes: choose one to draw with, rename, recolour, add and remove.

import { bindKeys } from "./keys.js";
import { changeSettings, settings } from "./settings.js";
import { addSection, count, element, span } from "./text.js";

const KEYS = [..."1234567890"];
const hex = (colour) => `#${colour.map((value) => value.toString(16).padStart(2, "0")).join("")}`;

export function chosenClass(stage) {
  const { classes } = stage.scene.marking;
  return classes.find(({ name }) => name === settings.drawnClass) ?? classes[0];
}

function textBox(properties, commit) {
  const box = element("input", { type: "text", maxLength: 100, autocomplete: "off", ...properties });
  box.onkeydown = ({ key }) => {
    if (key === "Escape") box.value = box.defaultValue;
    if (key === "Enter" || key === "Escape") box.blur();
  };
  box.onblur = () => {
    const name = box.value.trim().replace(/\s+/g, " ");
    box.value = box.defaultValue;
    if (name && name !== box.defaultValue) commit(name);
  };
  return box;
}

export function addClasses(stage, project) {
  const choose = (name) =>
    changeSettings({ drawnClass: name, tool: ["brush", "polygon"].includes(settings.tool) ? settings.tool : "brush" });
  const rows = element("div", { id: "classes" });
  const adder = textBox({ id: "new-class", placeholder: "Add a class", ariaLabel: "Add a class" }, (name) => {
    project.edit({ action: "add class", class: name });
    choose(name);
  });
  addSection(element("h2", {}, span("name", "Classes"), span("quiet", "Marks")), rows, adder);

  function row({ name, colour, marks }, n) {
    const edit = (action, more) => project.edit({ action, class: name, ...more });
    const picker = element("input", { type: "color", value: hex(colour), title: "Change its colour" });
    picker.onchange = () => edit("recolour class", { colour: picker.value });
    const box = textBox({ defaultValue: name, hidden: true, ariaLabel: "Name" }, (newName) => {
      edit("rename class", { name: newName });
      choose(newName);
    });
    const label = element("button", { className: "name", onclick: () => choose(name) }, name);
    const rename = () => {
      [box.hidden, label.hidden] = [false, true];
      box.focus();
      box.select();
    };
    label.ondblclick = rename;
    box.addEventListener("blur", () => ([box.hidden, label.hidden] = [true, false]));
    const small = (text, title, onclick) => element("button", { className: "small", title, onclick }, text);
    return element(
      "div", { className: "row" }, element("kbd", {}, KEYS[n] ?? ""), picker, label, box,
      small("Rename", "Rename this class", rename),
      marks ? span("share", count(marks)) : small("Remove", "Remove this class", () => edit("remove class")),
    );
  }

  let listed = null;
  stage.on("restyle", () => {
    const { classes } = stage.scene.marking;
    if (JSON.stringify(classes) !== listed) rows.replaceChildren(...classes.map(row));
    listed = JSON.stringify(classes);
    classes.forEach((label, n) => rows.children[n].setAttribute("aria-current", label === chosenClass(stage)));
  });
  const chooser = (n) => () => stage.scene?.marking.classes[n] && choose(stage.scene.marking.classes[n].name);
  bindKeys("1 … 9 0", "Choose a class", Object.fromEntries(KEYS.map((key, n) => [key, chooser(n)])));
}
