// Light or dark: the system's choice, until the user makes another.

const STORED_THEME = "specbridge.theme";

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(STORED_THEME) ?? "";
}

export function toggleTheme() {
  const opposite = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  if (localStorage.getItem(STORED_THEME) === opposite) localStorage.removeItem(STORED_THEME);
  else localStorage.setItem(STORED_THEME, opposite);
  applyTheme();
}
