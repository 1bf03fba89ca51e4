export const byId = (id) => document.getElementById(id);

// All text reaches the page through here, as text nodes: a name from a log is never parsed as markup.
export function element(tag, { dataset, ...properties }, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  Object.assign(made.dataset, dataset);
  made.append(...children.filter(Boolean));
  return made;
}

export const span = (className, ...children) => element("span", { className }, ...children);

// A click's handler for what the click replaces: the second half of a double click would land on something else.
export const once = (action) => (event) => event.detail > 1 || action();

// Runs `redraw`. If that removes the focused element, the focus goes to the one with its `data-key`, or to `otherwise`.
export function keepingFocus(redraw, otherwise) {
  const focused = document.activeElement;
  redraw();
  if (focused === document.body || focused.checkVisibility()) return;
  const successor = [...document.querySelectorAll("[data-key]")].find(
    (each) => each.dataset.key === focused.dataset.key,
  );
  (successor ?? otherwise).focus({ preventScroll: true });
}
