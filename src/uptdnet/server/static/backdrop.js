// A city drawn from its own places, on canvas tiles: a DOM node for each would not do for 100,000 of them.
import { OUTINGS } from "./places.js";
import { placeName } from "./words.js";

const TILE = 256;
const REACH_PIXELS = 12;
const [NAMED_FROM_ZOOM, NAMES_A_TILE] = [15, 3];
const CROWDED = 2_000; // With more places than this, full colour would drown the pins.

// A soft patch of ground. Where many overlap, they make the built-up area.
function patch(colour, radius) {
  const canvas = new OffscreenCanvas(2 * radius, 2 * radius);
  const pen = canvas.getContext("2d");
  pen.fillStyle = pen.createRadialGradient(radius, radius, 0, radius, radius, radius);
  for (const [along, alpha] of [
    [0, "b0"],
    [0.3, "80"],
    [0.7, "20"],
    [1, "00"],
  ])
    pen.fillStyle.addColorStop(along, colour + alpha);
  pen.fillRect(0, 0, 2 * radius, 2 * radius);
  return canvas;
}

// Names a few of a tile's most visited outings, where there is room, so that the city gives some bearings.
function writeNames(pen, dots) {
  pen.font = "10.5px Inter, system-ui, sans-serif";
  pen.textBaseline = "middle";
  const [tile, taken] = [L.bounds([0, 0], [TILE, TILE]), []];
  for (const { left, top, place } of dots.filter((dot) => OUTINGS.includes(dot.place.kind))) {
    const box = L.bounds([left + 7, top - 7], [left + 7 + pen.measureText(placeName(place)).width, top + 7]);
    if (!tile.contains(box) || taken.some((other) => other.pad(0.5).intersects(box))) continue;
    if (dots.some((dot) => box.contains([dot.left, dot.top]))) continue;
    pen.fillText(placeName(place), box.min.x, top);
    if (taken.push(box) === NAMES_A_TILE) return;
  }
}

export const Backdrop = L.GridLayer.extend({
  x: [],
  y: [],
  marked: new Set(),

  show(places) {
    const { lat, lon } = places.columns;
    const points = lat.map((_, at) => L.CRS.EPSG3857.latLngToPoint(L.latLng(lat[at], lon[at]), 0));
    const column = (axis) => Float64Array.from(points, (point) => point[axis]);
    Object.assign(this, { places, x: column("x"), y: column("y") });
    this.redraw();
  },

  // The marks of these places would cover their names.
  leaveUnnamed(places, zoom) {
    this.marked = new Set(places.map(({ poi }) => poi));
    if (Math.round(zoom) >= NAMED_FROM_ZOOM) this.redraw();
  },

  // The places in or beside a tile, as pixels; of those within a few pixels of each other, only the most visited.
  inTile(tile, margin) {
    const { x, y } = this;
    const scale = 2 ** tile.z;
    const found = new Map();
    for (let at = 0; at < x.length; at++) {
      const left = x[at] * scale - tile.x * TILE;
      const top = y[at] * scale - tile.y * TILE;
      if (left < -margin || top < -margin || left > TILE + margin || top > TILE + margin) continue;
      const cell = Math.floor(left / 8) * 1024 + Math.floor(top / 8);
      if (!found.has(cell)) found.set(cell, { left, top, popular: at < x.length / 10, place: this.places.at(at) });
    }
    return [...found.values()];
  },

  createTile(tile) {
    const canvas = document.createElement("canvas");
    canvas.width = canvas.height = Math.round(TILE * devicePixelRatio);
    const pen = canvas.getContext("2d");
    pen.scale(canvas.width / TILE, canvas.width / TILE);
    const halo = Math.min(128, Math.max(16, (2 ** (tile.z - 7.5)) | 0));
    const dots = this.inTile(tile, halo + 8);
    const style = getComputedStyle(document.documentElement);
    const colours = Object.fromEntries(
      ["district", "place", "quiet", ...OUTINGS].map((name) => [name, style.getPropertyValue(`--${name}`)]),
    );
    if (!this.overStreets) {
      const ground = patch(colours.district, halo);
      // Patches are large, and one in each small square of the world looks the same as dozens.
      const square = (pixel, number) => Math.floor((number * TILE + pixel) / (halo / 4));
      const spaced = new Map(dots.map((dot) => [`${square(dot.left, tile.x)} ${square(dot.top, tile.y)}`, dot]));
      for (const { left, top } of spaced.values()) pen.drawImage(ground, left - halo, top - halo);
    }
    pen.globalAlpha = this.x.length > CROWDED && tile.z < 15 ? 0.5 : 0.6;
    for (const { left, top, popular, place } of dots) {
      pen.fillStyle = colours[place.kind] ?? colours.place;
      pen.beginPath();
      pen.arc(left, top, (popular ? 1.4 : 1) * (1.5 + halo / 90), 0, 2 * Math.PI);
      pen.fill();
    }
    pen.globalAlpha = 0.8;
    pen.fillStyle = colours.quiet;
    if (Math.round(tile.z) >= NAMED_FROM_ZOOM && !this.overStreets)
      writeNames(
        pen,
        dots.filter(({ place }) => !this.marked.has(place.poi)),
      );
    return canvas;
  },

  // The place under the pointer, if any.
  at(position, zoom) {
    const { x, y } = this;
    const point = L.CRS.EPSG3857.latLngToPoint(position, 0);
    let nearest = -1;
    let least = (REACH_PIXELS / 2 ** zoom) ** 2;
    for (let at = 0; at < x.length; at++) {
      const distance = (x[at] - point.x) ** 2 + (y[at] - point.y) ** 2;
      if (distance < least) [nearest, least] = [at, distance];
    }
    return nearest < 0 ? null : this.places.at(nearest);
  },
});
