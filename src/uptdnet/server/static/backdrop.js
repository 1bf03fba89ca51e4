// A city drawn from its own places, on canvas tiles: a DOM node for each would not do for 100,000 of them.
const TILE = 256;
const REACH_PIXELS = 10;
const CROWDED = 20_000; // With more places than this, full colour would drown the pins.

export const Backdrop = L.GridLayer.extend({
  places: { poi: [], x: [], y: [] },

  show({ poi, lat, lon }) {
    const points = lat.map((_, at) => L.CRS.EPSG3857.latLngToPoint(L.latLng(lat[at], lon[at]), 0));
    const column = (axis) => Float64Array.from(points, (point) => point[axis]);
    this.places = { poi, lat, lon, x: column("x"), y: column("y") };
    this.redraw();
  },

  // The places in or beside a tile, as pixels; of those within a few pixels of each other, only the most visited.
  inTile(tile, margin) {
    const { x, y } = this.places;
    const scale = 2 ** tile.z;
    const found = new Map();
    for (let at = 0; at < x.length; at++) {
      const left = x[at] * scale - tile.x * TILE;
      const top = y[at] * scale - tile.y * TILE;
      if (left < -margin || top < -margin || left > TILE + margin || top > TILE + margin) continue;
      const cell = Math.floor(left / 8) * 1024 + Math.floor(top / 8);
      if (!found.has(cell)) found.set(cell, { left, top, popular: at < x.length / 10 });
    }
    return [...found.values()];
  },

  createTile(tile) {
    const canvas = document.createElement("canvas");
    canvas.width = canvas.height = Math.round(TILE * devicePixelRatio);
    const pen = canvas.getContext("2d");
    pen.scale(canvas.width / TILE, canvas.width / TILE);
    const halo = Math.min(40, Math.max(8, 2 ** (tile.z - 9)));
    const dots = this.inTile(tile, 2 * halo);
    const colours = getComputedStyle(document.documentElement);
    const paint = (colour, radius) => {
      pen.fillStyle = colours.getPropertyValue(colour);
      for (const dot of dots) {
        pen.beginPath();
        pen.arc(dot.left, dot.top, radius(dot), 0, 2 * Math.PI);
        pen.fill();
      }
    };
    if (!this.overStreets) {
      paint("--outskirts", () => 2 * halo);
      paint("--district", () => halo);
    }
    pen.globalAlpha = this.places.x.length > CROWDED ? 0.45 : 1;
    paint("--place", (dot) => (dot.popular ? 1.5 : 1) * (1.3 + halo / 20));
    return canvas;
  },

  // The place under the pointer, if any.
  at(position, zoom) {
    const { poi, lat, lon, x, y } = this.places;
    const point = L.CRS.EPSG3857.latLngToPoint(position, 0);
    let nearest = -1;
    let least = (REACH_PIXELS / 2 ** zoom) ** 2;
    for (let at = 0; at < x.length; at++) {
      const distance = (x[at] - point.x) ** 2 + (y[at] - point.y) ** 2;
      if (distance < least) [nearest, least] = [at, distance];
    }
    return nearest < 0 ? null : { poi: poi[nearest], lat: lat[nearest], lon: lon[nearest] };
  },
});
