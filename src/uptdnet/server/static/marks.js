// What a view puts on the map: the trail, the distance limit, a plan's route and the numbered pins.
// Leaflet treats a string as markup, so it is only ever given elements.
import { once, span } from "./dom.js";
import { pin, placeName } from "./words.js";

const PIN = 28;
const DRAWN_STOPS = 8;

const onClick = (action) => (event) => once(action)(event.originalEvent);

export const pointAt = (position) => ({ lat: position.lat, lon: position.wrap().lng });
export const numbered = ({ answer }) => answer.recommendations ?? answer.stops ?? [];
export const route = ({ answer }) => (answer.stops ? [answer.start, ...answer.stops, answer.end].filter(Boolean) : []);

export class Marks {
  #pins = [];
  #fixed = []; // The places that a pin must not cover.

  constructor(map, handlers) {
    Object.assign(this, { map, handlers, layer: L.layerGroup().addTo(map), stems: L.layerGroup().addTo(map) });
    map.on("zoomend", () => this.#spread());
  }

  show(view) {
    const trail = view.state.view === "plan" ? [] : view.trail.stops.slice(-DRAWN_STOPS);
    const ends = [view.answer.start, view.answer.end].filter((end) => end?.poi);
    this.layer.clearLayers();
    this.#trail(trail);
    if (view.state.near) this.#limit(view.state.near);
    for (const className of ["route-edge", "route"]) this.#line(route(view), { className });
    for (const end of ends)
      this.#marker(end, span("stop end"), 18, placeName({ ...view.city.places.withId(end.poi), name: end.name }));
    this.#fixed = [...trail.slice(-1), ...ends, view.state.near].filter(Boolean);
    this.#pins = numbered(view).map((place, index) => {
      const face = pin(place, index + 1);
      const marker = this.#marker(place, face, PIN, placeName(place), { zIndexOffset: 1000 });
      marker.on(
        "click",
        onClick(() => this.handlers.onPin(place, index)),
      );
      marker.on("mouseover", () => this.handlers.onPoint(index)).on("mouseout", () => this.handlers.onPoint(null));
      return { place, marker, face };
    });
    this.#spread();
  }

  point(index) {
    this.#pins.forEach(({ face }, at) => face.classList.toggle("pointed", at === index));
  }

  #line(places, options, layer = this.layer) {
    L.polyline(
      places.map((place) => L.latLng(place)),
      { interactive: false, ...options },
    ).addTo(layer);
  }

  // The keyboard reaches each place through the lists.
  #marker(place, face, size, words, options) {
    const icon = L.divIcon({ html: face, className: "", iconSize: [size, size] });
    const marker = L.marker(L.latLng(place), { icon, riseOnHover: true, keyboard: false, ...options }).addTo(
      this.layer,
    );
    return marker.bindTooltip(span("", words), { direction: "top", offset: [0, -size / 2] });
  }

  #trail(stops) {
    stops.forEach((stop, at) => {
      const last = at === stops.length - 1;
      if (at) this.#line([stops[at - 1], stop], { className: "leg", opacity: (at + 2) / (stops.length + 1) });
      this.#marker(stop, span(last ? "stop last" : "stop"), last ? 20 : 12, placeName(stop), {
        zIndexOffset: last * 500,
      }).on(
        "click",
        onClick(() => this.handlers.onStop(stop)),
      );
    });
  }

  #limit(near) {
    const circle = L.circle(L.latLng(near), { radius: 1000 * near.km, className: "limit", interactive: false }).addTo(
      this.layer,
    );
    this.#marker(near, span("near"), 26, "Drag to move", { draggable: true, zIndexOffset: 700 })
      .on("drag", ({ latlng }) => circle.setLatLng(latlng))
      .on("dragend", ({ target }) => this.handlers.onMoveNear(pointAt(target.getLatLng())));
  }

  // Pins that would cover each other step aside along a spiral, and keep a stem to their place.
  #spread() {
    this.stems.clearLayers();
    const taken = this.#fixed.map((place) => this.map.project(L.latLng(place)));
    for (const { place, marker } of this.#pins) {
      const home = this.map.project(L.latLng(place));
      let spot = home;
      for (let turn = 0; taken.some((other) => other.distanceTo(spot) < PIN); turn += 0.5) {
        spot = home.add(L.point(Math.sin(turn), -Math.cos(turn)).multiplyBy(PIN * (0.6 + turn / 12)));
      }
      taken.push(spot);
      marker.setLatLng(this.map.unproject(spot));
      if (spot === home) continue;
      this.#line([place, marker.getLatLng()], { className: "stem" }, this.stems);
      L.circleMarker(L.latLng(place), { className: "stem foot", interactive: false, radius: 2 }).addTo(this.stems);
    }
  }
}
