// The panel's part that trains in full and labels, with its progress.

import { addSection, element } from "./text.js";

export function addRuns(stage, project) {
  const button = (id, text, content) => element("button", { id, onclick: () => project.command(content()) }, text);
  const starts = [
    button("label", "Label this image", () => ({ action: "label", image: stage.scene.name })),
    button("label-all", "Label all", () => ({ action: "label all" })),
  ];
  const cancel = button("cancel", "Cancel", () => ({ action: "cancel" }));
  const [bar, words] = [element("progress", {}), element("p", { id: "run", className: "quiet", role: "status" })];
  addSection(element("div", { className: "row actions" }, ...starts, bar, cancel), words);
  let run = null;

  function show() {
    if (!stage.scene) return;
    const { layers, marking } = stage.scene;
    const running = run?.state === "running";
    const stale = !marking.resultIsCurrent && layers.some(({ live }) => !live);
    for (const start of starts) Object.assign(start, { hidden: running, disabled: !layers.some(({ live }) => live) });
    starts[1].hidden ||= project.browsing.list.entries.length < 2;
    bar.hidden = cancel.hidden = !running;
    if (run?.total) Object.assign(bar, { max: run.total, value: run.done });
    else bar.removeAttribute("value");
    words.textContent =
      run && (run.state !== "done" || marking.resultIsCurrent) ? run.message
      : stale ? "The marks have changed since this image was labelled."
      : "Trains in full, and saves the labels and areas in the project.";
    words.className = run?.state === "failed" ? "alarm" : "quiet";
  }

  stage.on("scene", show);
  project.on("run", (event) => {
    run = event.run;
    show();
  });
}
