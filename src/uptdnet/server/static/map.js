// The map: backdrop, trail and numbered pins. Leaflet treats a string as markup, so it is only ever given elements.
import { get } from "./api.js";
import { Backdrop } from "./backdrop.js";
import { placeName, span } from "./dom.js";

const PIN = 28;
const position = (place) => [place.lat, place.lon];

export class CityMap {
  pins = [];
  lastStop = [];

  constructor(container, { onGo, onPoint }) {
    Object.assign(this, { onGo, onPoint });
    this.map = L.map(container, { zoomControl: false, zoomSnap: 0.5, minZoom: 2, maxZoom: 19 }).setView([0, 0], 2);
    this.map.attributionControl.setPrefix("Leaflet");
    L.control.zoom({ position: "bottomleft" }).addTo(this.map);
    L.control.scale({ position: "bottomright", imperial: false }).addTo(this.map);
    this.backdrop = new Backdrop({ zIndex: 2 }).addTo(this.map);
    this.marks = L.layerGroup().addTo(this.map);
    this.stems = L.layerGroup().addTo(this.map);
    this.hint = L.tooltip({ direction: "top", offset: [0, -6] });
    this.streets = L.tileLayer("https://tile.openstreetmap.org/{z}/{x}/{y}.png", {
      maxZoom: 19,
      className: "streets",
      attribution: '© <a href="https://www.openstreetmap.org/copyright">OpenStreetMap</a> contributors',
    });
    const placeAt = (event) => this.backdrop.at(event.latlng, this.map.getZoom());
    const onPin = (event) => event.originalEvent.target.closest(".leaflet-marker-icon");
    this.map.on("click", (event) => placeAt(event) && onGo(placeAt(event)));
    this.map.on("mousemove", (event) => this.hover(onPin(event) ? null : placeAt(event)));
    this.map.on("mouseout", () => this.hover(null));
    this.map.on("zoomend", () => this.spreadPins());
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.backdrop.redraw();
  }

  showStreets(wanted) {
    wanted ? this.streets.addTo(this.map) : this.streets.remove();
    this.backdrop.overStreets = wanted;
    this.backdrop.redraw();
  }

  hover(place) {
    if (place?.poi === this.hovered) return;
    this.hovered = place?.poi;
    this.map.getContainer().classList.toggle("over-place", Boolean(place));
    this.hint.remove();
    clearTimeout(this.hoverTimer);
    if (!place) return;
    this.hoverTimer = setTimeout(async () => {
      const { places } = await get("v1/places", { poi: place.poi }).catch(() => ({ places: [] }));
      if (!places.length || this.hovered !== place.poi) return;
      this.hint.setLatLng(position(place)).setContent(span("", placeName(places[0]))).addTo(this.map);
    }, 80);
  }

  marker(place, face, size, options) {
    const icon = L.divIcon({ html: face, className: "", iconSize: [size, size] });
    const marker = L.marker(position(place), { icon, riseOnHover: true, ...options }).addTo(this.marks);
    marker.bindTooltip(span("", placeName(place)), { direction: "top", offset: [0, -size / 2] });
    return marker.on("click", () => this.onGo(place));
  }

  show(stops, suggestions, { reframe }) {
    this.marks.clearLayers();
    stops.forEach((stop, at) => {
      const last = at === stops.length - 1;
      const opacity = (at + 2) / (stops.length + 1);
      const leg = { className: "leg", interactive: false, opacity, weight: 2.5 };
      if (at) L.polyline([position(stops[at - 1]), position(stop)], leg).addTo(this.marks);
      this.marker(stop, span(last ? "stop last" : "stop"), last ? 20 : 12, { keyboard: false, zIndexOffset: last * 500 });
    });
    this.lastStop = stops.slice(-1);
    this.pins = suggestions.map((place, at) => {
      const face = span(place.new ? "pin" : "pin again", String(at + 1));
      const marker = this.marker(place, face, PIN, { zIndexOffset: 1000 });
      marker.getElement().ariaLabel = `${at + 1}: go to ${placeName(place)}`;
      marker.on("keypress", (event) => ["Enter", " "].includes(event.originalEvent.key) && this.onGo(place));
      marker.on("mouseover", () => this.onPoint(at)).on("mouseout", () => this.onPoint(null));
      return { place, marker, face };
    });
    this.frame([...this.lastStop, ...suggestions], reframe);
    this.spreadPins();
  }

  // Moves only if something would be out of sight, so that a walk across town keeps its bearings.
  frame(places, always) {
    if (!places.length) return;
    const bounds = L.latLngBounds(places.map(position));
    const covered = parseInt(getComputedStyle(this.map.getContainer()).getPropertyValue("--covered"), 10) || 0;
    const [before, after] = [L.point(45, 85), L.point(45 + covered, 45)];
    const corners = [before, this.map.getSize().subtract(after)].map((each) => this.map.containerPointToLatLng(each));
    if (!always && L.latLngBounds(corners).contains(bounds)) return;
    this.map.fitBounds(bounds, { paddingTopLeft: before, paddingBottomRight: after, maxZoom: 16, animate: false });
  }

  // Pins that would cover each other step aside along a spiral, and keep a stem to their place.
  spreadPins() {
    this.stems.clearLayers();
    const taken = this.lastStop.map((stop) => this.map.project(position(stop)));
    for (const { place, marker } of this.pins) {
      const home = this.map.project(position(place));
      let spot = home;
      for (let turn = 0; taken.some((other) => other.distanceTo(spot) < PIN); turn += 0.5) {
        spot = home.add(L.point(Math.sin(turn), -Math.cos(turn)).multiplyBy(PIN * (0.6 + turn / 12)));
      }
      taken.push(spot);
      marker.setLatLng(this.map.unproject(spot));
      if (spot === home) continue;
      const stem = { className: "stem", interactive: false, weight: 1.5 };
      L.polyline([position(place), marker.getLatLng()], stem).addTo(this.stems);
      L.circleMarker(position(place), { ...stem, radius: 2, fillOpacity: 1 }).addTo(this.stems);
    }
  }

  point(index) {
    this.pins.forEach(({ face }, at) => face.classList.toggle("pointed", at === index));
  }
}
