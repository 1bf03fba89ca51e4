// How places, amounts and distances are written.
import { element, span } from "./dom.js";

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (share) => (share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`);
export const distance = (km) => (km < 0.995 ? `${Math.round(km * 100) * 10} m` : `${Number(km.toFixed(1))} km`);
export const capital = (word) => word[0].toUpperCase() + word.slice(1);
export const placeName = (place) => place.name || place.category || `Place ${place.poi}`;

// For comparing what was typed, whatever its case and accents.
export const fold = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().trim();

export function duration(minutes) {
  const [hours, rest] = [Math.floor(minutes / 60), minutes % 60];
  return [hours && `${hours} h`, (rest || !hours) && `${rest} min`].filter(Boolean).join(" ");
}

export function title(place) {
  const details = [!placeName(place).includes(place.category) && place.category, place.kind]
    .filter(Boolean)
    .join(" · ");
  return span("title", element("bdi", {}, placeName(place)), " ", details && span("quiet", details));
}

export const reasons = (place) => place.reasons.length && span("reasons", capital(place.reasons.join(" · ")));

export const pin = (place, number) =>
  element(
    "span",
    {
      className: place.new ? "pin" : "pin again",
      title: place.new ? "" : "Been before",
      dataset: { kind: place.kind },
    },
    String(number),
  );
