export const byId = (id) => document.getElementById(id);

// All text reaches the page through here, as text nodes: a name from a log is never parsed as markup.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const span = (className, ...children) => element("span", { className }, ...children);

export const placeName = (place) => place.name || place.category || `Place ${place.poi}`;
