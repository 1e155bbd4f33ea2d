// What the user has chosen. It holds for every image, and lasts as long as the tab.

export const settings = {
  mode: "classes",
  opacity: 45,
  boxes: false,
  hiddenClasses: [], // by name
  layers: {}, // by name: whether it is shown, if the user has said
  bands: {}, // by an image's list of bands: those shown as red, green and blue
  search: "",
  tool: "brush",
  brush: 24, // its width on the screen
  drawnClass: null, // by name
};

const listeners = [];
export const onSettings = (listener) => listeners.push(listener);

export function changeSettings(changes) {
  Object.assign(settings, changes);
  withStorage(() => sessionStorage.setItem("settings", JSON.stringify(settings)));
  for (const listener of listeners) listener();
}

export function withStorage(use) {
  try {
    use();
  } catch {
    // A browser that blocks storage forgets on a reload, and no more.
  }
}

withStorage(() => Object.assign(settings, JSON.parse(sessionStorage.getItem("settings"))));
