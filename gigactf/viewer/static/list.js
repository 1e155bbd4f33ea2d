// The list of images, with its search and its keys.

import { bindKeys } from "./keys.js";
import { changeSettings, settings } from "./settings.js";
import { byId, count, element, named, span } from "./text.js";

function facts({ message, confidence, flagged, partial }) {
  if (message) return [span("alarm", "failed")];
  const percent = Number.isFinite(confidence) ? `${confidence.toFixed(0)}%` : "";
  return [flagged && span("alarm", "unfamiliar"), partial && span("partial", "partial"), span("share", percent)];
}

// An entry is an image with an `address`, or a failure with a `message`.
export class ImageList {
  entries = [];
  current = null;

  constructor(choose) {
    this.choose = choose;
    const search = byId("search");
    search.value = settings.search;
    search.oninput = () => {
      changeSettings({ search: search.value });
      this.filter();
    };
    search.onkeydown = ({ key }) => {
      if (key === "Enter") this.matches()[0]?.button.click();
      if (key === "Enter" || key === "Escape") byId("map").focus();
    };
    const [next, previous] = [() => this.step(1), () => this.step(-1)];
    [byId("next").onclick, byId("previous").onclick] = [next, previous];
    bindKeys("] [", "Next or previous image; also Page Down and Up", {
      "]": next, PageDown: next, "[": previous, PageUp: previous,
    });
    bindKeys("/", "Search the images", { "/": () => (search.focus(), search.select()) });
  }

  fill({ images, failures }) {
    const { scrollTop } = byId("images");
    this.entries = [...failures, ...images];
    for (const entry of this.entries) {
      const properties = { className: "row", onclick: () => this.choose(entry) };
      entry.button = element("button", properties, named(entry.name), ...facts(entry));
    }
    const buttons = new DocumentFragment();
    for (const { button } of this.entries) buttons.append(button);
    byId("images").replaceChildren(buttons);
    byId("list").hidden = this.entries.length < 2;
    this.filter();
    byId("images").scrollTop = scrollTop;
  }

  // An image comes before the failure of a later run that has its name.
  find(name, failed = false) {
    const namesakes = this.entries.filter((entry) => entry.name === name || entry.address === name);
    return failed ? namesakes[0] : namesakes.at(-1);
  }

  first() {
    return this.entries.find((entry) => entry.address) ?? this.entries[0];
  }

  mark(entry) {
    const moved = entry.name !== this.current?.name;
    this.current?.button.removeAttribute("aria-current");
    this.current = entry;
    entry.button.setAttribute("aria-current", true);
    if (moved) entry.button.scrollIntoView({ block: "nearest" });
    this.showCount();
  }

  matches() {
    return this.entries.filter(({ button }) => !button.hidden);
  }

  filter() {
    const words = settings.search.toLowerCase().split(/\s+/);
    for (const { name, button } of this.entries) button.hidden = !words.every((w) => name.toLowerCase().includes(w));
    this.showCount();
  }

  showCount() {
    const matches = this.matches();
    const position = matches.indexOf(this.current) + 1;
    const noun = settings.search ? "found" : "images";
    byId("count").textContent = `${position ? `${count(position)} of ` : ""}${count(matches.length)} ${noun}`;
  }

  step(by) {
    const matches = this.matches();
    const position = matches.indexOf(this.current);
    const entry = matches[position < 0 ? 0 : position + by];
    if (entry) this.choose(entry);
  }
}
