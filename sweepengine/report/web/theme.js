// Light and dark mode. The system's preference applies until the viewer chooses one.

import { getElement } from "dom";

const STORAGE_KEY = "sweepengine-theme";
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

/** Sandboxed frames and blocked cookies make `localStorage` throw. */
function getStorage() {
  try {
    return localStorage;
  } catch {
    return null;
  }
}

let chosenTheme = getStorage()?.getItem(STORAGE_KEY);

const isDark = () => (chosenTheme ? chosenTheme === "dark" : prefersDark.matches);

/** Applies the theme and calls `redraw`, now and whenever the theme changes. */
export function initializeTheme(redraw) {
  function applyTheme() {
    document.documentElement.classList.toggle("dark", isDark());
    getElement("theme").ariaPressed = isDark();
    return redraw();
  }
  prefersDark.onchange = applyTheme;
  getElement("theme").onclick = () => {
    chosenTheme = isDark() ? "light" : "dark";
    applyTheme();
    getStorage()?.setItem(STORAGE_KEY, chosenTheme);
  };
  return applyTheme();
}
