// Steps through the most doubtful places of all the project's results.

import { placeFrame, viewOf } from "./doubts.js";
import { bindKeys } from "./keys.js";
import { requestJson } from "./requests.js";
import { addSection, element } from "./text.js";

export function addReview(stage, project) {
  const { browsing } = project;
  const frame = placeFrame();
  const words = element("span", { id: "doubt", className: "quiet", role: "status" });
  let [places, rank, ranked] = [[], -1, null];

  // The ranking holds until the results change, so that marking a place does not move the others.
  const step = (by) => () => browsing.attempt(async () => {
    const results = JSON.stringify(browsing.list.entries.map(({ result }) => result));
    if (results !== ranked) [{ places }, rank, ranked] = [await requestJson("doubtful"), -1, results];
    words.textContent = browsing.list.entries.some(({ result }) => result) ? "None is left." : "Label an image first.";
    if (!places.length) return;
    rank = rank < 0 ? 0 : (rank + by + places.length) % places.length;
    const place = places[rank];
    const view = viewOf(place, stage);
    await browsing.open(browsing.list.find(place.name), view);
    frame.setBounds(view.bounds).addTo(stage.map);
    words.textContent = `${rank + 1} of ${places.length}: ${place.confidence.toFixed(0)}% sure`;
  });

  const next = element("button", { id: "next-doubt", title: "D", onclick: step(1) }, "Next doubtful place");
  addSection(element("div", { className: "row actions" }, next, words));
  stage.on("scene", () => stage.scene.name !== places[rank]?.name && frame.remove());
  bindKeys("D Shift+D", "Next or previous doubtful place, on any image", { d: step(1), D: step(-1) });
}
