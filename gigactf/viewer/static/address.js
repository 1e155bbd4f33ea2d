// The page's address ends in #NAME/ZOOM/X/Y, so that a reload or a link keeps the image and the place.

export function readAddress() {
  const [escaped, ...numbers] = location.hash.slice(1).split("/");
  const [zoom, x, y] = numbers.map(Number);
  const view = [zoom, x, y].every(Number.isFinite) ? { zoom, centre: L.latLng(y, x) } : null;
  try {
    return { name: decodeURIComponent(escaped), view };
  } catch {
    return { name: escaped, view }; // a file name that is not UTF-8 goes by its `address`
  }
}

export function writeAddress(entry, map) {
  const parts = [entry.address ?? encodeURIComponent(entry.name.toWellFormed())];
  if (map) parts.push(+map.getZoom().toFixed(3), Math.round(map.getCenter().lng), Math.round(map.getCenter().lat));
  history.replaceState(null, "", `#${parts.join("/")}`);
}
