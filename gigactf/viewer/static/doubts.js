// The most doubtful places of the top layer: listed in the panel, numbered on the map, and stepped through by a key.

import { bindKeys } from "./keys.js";
import { requestJson } from "./requests.js";
import { settings } from "./settings.js";
import { byId, element, span } from "./text.js";

const CONTEXT = 2; // the view is at least this many places wide

const boundsOf = ({ top, left, bottom, right }) => L.latLngBounds([top, left], [bottom, right]);

export function addDoubts(stage) {
  const marks = L.layerGroup();
  const frame = L.rectangle([[0, 0], [0, 0]], { className: "visited", fill: false, interactive: false });
  let address = null; // of the layer that is ranked
  let ranking = null; // a promise of its places, made when they are first wanted
  let rank = -1;

  function visit(places, next) {
    const place = places[(rank = next)];
    const zoom = stage.zoomToFit(CONTEXT * (place.bottom - place.top), CONTEXT * (place.right - place.left));
    stage.go(boundsOf(place).getCenter(), Math.floor(zoom));
    frame.setBounds(boundsOf(place)).addTo(stage.map);
    [...byId("places").children].forEach((button, n) => button.setAttribute("aria-current", n === rank));
  }

  function list(places) {
    byId("places-state").textContent = places.length ? "" : "No label is in doubt.";
    places.forEach((place, n) => {
      const onclick = () => visit(places, n);
      const figures = [element("b", {}, `${n + 1}`), span("", `${place.confidence.toFixed(0)}%`)];
      byId("places").append(element("button", { onclick, title: "Its rank and mean confidence" }, ...figures));
      const icon = L.divIcon({ html: span("", `${n + 1}`), className: "rank", iconSize: [20, 20], iconAnchor: [20, 20] });
      L.marker([place.top, place.left], { icon, keyboard: false }).on("click", onclick).addTo(marks);
    });
  }

  // Nothing comes of it if another layer is on top by then.
  function rankPlaces() {
    ranking ??= requestJson(`${address}/doubtful`).then(
      ({ places }) => {
        if (ranking !== mine) return [];
        list(places);
        return places;
      },
      (error) => {
        if (ranking !== mine) return [];
        [ranking, byId("places-state").textContent] = [null, "They could not be ranked."];
        stage.fire("failure", { error });
        return [];
      },
    );
    const mine = ranking;
    return ranking;
  }

  function show() {
    const wanted = Boolean(address) && (settings.mode === "confidence" || rank >= 0);
    byId("doubts").hidden = !wanted;
    stage.map[wanted && settings.mode === "confidence" ? "addLayer" : "removeLayer"](marks);
    if (wanted) rankPlaces();
  }

  stage.on("restyle", () => {
    const top = stage.shown().at(-1)?.address ?? null;
    if (top !== address) {
      [address, ranking, rank] = [top, null, -1];
      marks.clearLayers();
      frame.remove();
      byId("places").replaceChildren();
      byId("places-state").textContent = "Ranking…";
    }
    show();
  });

  const step = (by) => async () => {
    if (!address) return;
    byId("doubts").hidden = false;
    const [asked, places] = [address, await rankPlaces()];
    if (asked === address && places.length) visit(places, rank < 0 ? 0 : (rank + by + places.length) % places.length);
  };
  bindKeys("D Shift+D", "Next or previous doubtful place", { d: step(1), D: step(-1) });
}
