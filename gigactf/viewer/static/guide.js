// The line over the map that says what to do next, or what is amiss.

import { requestJson } from "./requests.js";
import { element } from "./text.js";

function unsaved({ edits, trouble }) {
  const kept = `${edits.length} ${edits.length > 1 ? "edits are" : "edit is"} not saved yet, and kept in this browser.`;
  const restart = `Run the command again with --port ${location.port}, and open the address that it prints.`;
  return `${kept} ${trouble.status === 503 ? trouble.message : restart}`;
}

function nextStep({ classes }) {
  const marked = classes.filter(({ marks }) => marks);
  const next = classes.findIndex(({ marks }) => !marks);
  if (!marked.length) return "Zoom in with the wheel, and drag to paint over one kind of region. The right button pans.";
  if (marked.length > 1) return null;
  const choose = next >= 0 && next < 9 ? `press ${next + 1} for “${classes[next].name}”` : "add a class";
  return `Now ${choose} and paint another kind of region. Labels then appear, and follow each stroke.`;
}

export function addGuide(stage, project) {
  const guide = element("p", { id: "guide", role: "status", hidden: true });
  const rough = element("div", { id: "rough", className: "float", hidden: true }, "Rough preview: zoom in for the true one");
  document.querySelector("main").append(guide);
  document.getElementById("scale").after(rough);
  const exactZooms = new Map(); // by the image's address: the farthest zoom at which its preview is not rough
  let refusal = null;

  function show() {
    if (!stage.scene) return;
    const [{ marking }, { outbox }] = [stage.scene, project];
    const problem = (outbox.trouble && unsaved(outbox)) || refusal || marking.note;
    guide.textContent = problem || nextStep(marking);
    guide.hidden = !guide.textContent;
    guide.classList.toggle("problem", Boolean(problem));
  }

  function showRoughness() {
    const [live, address] = [stage.shown().some(({ result }) => result.live), stage.scene && stage.address];
    rough.hidden = !(live && Math.round(stage.map.getZoom()) < (exactZooms.get(address) ?? -Infinity));
    if (!live || exactZooms.has(address)) return;
    exactZooms.set(address, null);
    project.browsing.attempt(async () => {
      const { zoom } = await requestJson(`${address}/exact-zoom`);
      exactZooms.set(address, zoom);
      showRoughness();
    });
  }

  stage.on("scene", show).on("restyle", showRoughness);
  stage.map.on("zoomend viewreset", showRoughness);
  project.outbox.on("change", show);
  project.on("message", ({ error }) => {
    refusal = error?.message;
    show();
  });
}
