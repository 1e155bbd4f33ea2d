// What the user has chosen. It holds for every image, and lasts as long as the tab.

export const settings = {
  mode: "classes",
  opacity: 45,
  boxes: false,
  hiddenClasses: [], // by name
  layers: {}, // by name: whether it is shown, if the user has said
  bands: {}, // by an image's list of bands: those shown as red, green and blue
  search: "",
};

const listeners = [];
export const onSettings = (listener) => listeners.push(listener);

export function changeSettings(changes) {
  Object.assign(settings, changes);
  withStorage((storage) => storage.setItem("settings", JSON.stringify(settings)));
  for (const listener of listeners) listener();
}

function withStorage(use) {
  try {
    use(sessionStorage);
  } catch {
    // A browser that blocks storage forgets them on a reload, and no more.
  }
}

withStorage((storage) => Object.assign(settings, JSON.parse(storage.getItem("settings"))));
