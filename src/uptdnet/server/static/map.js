// The map: its layers, what it has in view, and the card that a click opens.
import { Backdrop } from "./backdrop.js";
import { element, once, span } from "./dom.js";
import { Marks, numbered, pointAt, route } from "./marks.js";
import { walked } from "./state.js";
import { count, placeName, title } from "./words.js";

const DOUBLE_CLICK_MS = 250;
const [SMALL_MAP_PIXELS, NEARBY_METRES] = [700, 1000];

// When this changes, the map is framed afresh.
const scene = ({ state, trail }) =>
  String([state.city, state.user, state.view, state.near?.km, trail.stops.at(-1)?.poi]);

export class CityMap {
  #view;
  #opening;

  constructor(container, { offers, ...handlers }) {
    this.offers = offers;
    const options = {
      zoomControl: false,
      zoomSnap: 0.25,
      minZoom: 2,
      maxZoom: 19,
      closePopupOnClick: false,
      fadeAnimation: false,
    };
    this.map = L.map(container, options);
    this.map.setView([0, 0], 2).attributionControl.setPrefix("Leaflet");
    const zoom = L.control.zoom({ position: "bottomleft" }).addTo(this.map);
    const onclick = () => this.#view && this.#frame(this.#everything(this.#view), true);
    zoom
      .getContainer()
      .append(element("button", { id: "show-all", title: "Show all pins", ariaLabel: "Show all pins", onclick }));
    L.DomEvent.disableClickPropagation(zoom.getContainer());
    L.control.scale({ position: "bottomright", imperial: false }).addTo(this.map);
    this.backdrop = new Backdrop({ zIndex: 2 }).addTo(this.map);
    this.marks = new Marks(this.map, { ...handlers, onStop: (stop) => this.openCard(stop) });
    this.hint = L.tooltip({ direction: "top", offset: [0, -6] });
    this.card = L.popup({ closeButton: false, maxWidth: 320, offset: [0, 0], autoPanPaddingTopLeft: [10, 60] });

    this.map.on("click", (event) => this.#click(event));
    this.map.on("dblclick", () => this.#closeCard());
    this.map.on("mousemove", ({ latlng, originalEvent }) =>
      this.#hover(originalEvent.target === container && this.#placeAt(latlng)),
    );
    this.map.on("mouseout", () => this.#hover(null));
    container.addEventListener(
      "keydown",
      ({ key }) => key === "Escape" && this.card.isOpen() && (this.#closeCard(), container.focus()),
    );
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.backdrop.redraw();
  }

  get centre() {
    const { before, after } = this.#margins();
    return pointAt(this.map.containerPointToLatLng(this.map.getSize().add(before).subtract(after).divideBy(2)));
  }

  // Streets are no part of the state: a link must not make a browser tell another host where it looks.
  offerStreets(checkbox, note) {
    const source = note.textContent;
    const streets = L.tileLayer(checkbox.dataset.tiles, {
      maxZoom: 19,
      className: "streets",
      attribution: '© <a href="https://www.openstreetmap.org/copyright">OpenStreetMap</a> contributors',
    });
    const showing = (shown, words) => {
      note.textContent = words;
      if (shown === Boolean(this.backdrop.overStreets)) return;
      this.backdrop.overStreets = shown;
      this.backdrop.redraw();
    };
    streets
      .on("tileload", () => showing(checkbox.checked, source))
      .on("tileerror", () => checkbox.checked && showing(false, "could not be loaded"));
    checkbox.onchange = () => {
      checkbox.checked ? streets.addTo(this.map) : streets.remove();
      showing(false, source);
    };
  }

  show(view, earlier) {
    this.#view = view;
    this.#closeCard();
    this.#hover(null);
    if (view.city !== earlier?.city) this.backdrop.show(view.city.places);
    if (view !== earlier && (numbered(view).length || view.state.near || view.city !== earlier?.city)) {
      const isPlanAnew = view.state.view === "plan" && !view.state.held.length;
      this.#frame(this.#wanted(view), !earlier || scene(view) !== scene(earlier) || isPlanAnew);
    }
    this.marks.show(view);
    this.backdrop.leaveUnnamed([...numbered(view), ...route(view), ...view.trail.stops.slice(-1)], this.map.getZoom());
  }

  point(index) {
    this.marks.point(index);
  }

  openCard(place, { focus = false } = {}) {
    const buttons = this.offers(place).map(([words, action]) =>
      element("button", { className: "chip", onclick: once(action) }, words),
    );
    const facts = [place.visitors >= 0 && count(place.visitors, "visitor"), `id ${place.poi}`]
      .filter(Boolean)
      .join(" · ");
    const about = place.poi ? [title(place), span("quiet", facts)] : [];
    const content = element("div", { className: "card" }, ...about, span("chips", ...buttons));
    if (!this.map.getBounds().contains(L.latLng(place))) this.map.panTo(L.latLng(place), { animate: false });
    this.#hover(null);
    this.card.setLatLng(L.latLng(place)).setContent(content).openOn(this.map);
    if (focus) buttons[0].focus({ preventScroll: true });
  }

  #closeCard() {
    clearTimeout(this.#opening);
    this.card.close();
  }

  #placeAt(position) {
    return this.backdrop.at(position, this.map.getZoom());
  }

  #click({ latlng, originalEvent }) {
    const place = this.#placeAt(latlng) ?? (!this.card.isOpen() && pointAt(latlng));
    this.#closeCard();
    if (this.#view && place && originalEvent.detail < 2)
      this.#opening = setTimeout(() => this.openCard(place), DOUBLE_CLICK_MS);
  }

  #hover(place) {
    this.map.getContainer().classList.toggle("over-place", Boolean(place));
    if (place && !this.card.isOpen())
      this.hint
        .setLatLng(L.latLng(place))
        .setContent(span("", placeName(place)))
        .addTo(this.map);
    else this.hint.remove();
  }

  #everything(view) {
    const { state, trail, city } = view;
    const points = (state.view === "plan" ? route(view) : [...trail.stops.slice(-1), ...numbered(view)]).map((place) =>
      L.latLng(place),
    );
    const limit = state.near && L.latLng(state.near).toBounds(2000 * state.near.km);
    if (limit && (state.view === "next" || !points.length)) points.push(limit.getNorthWest(), limit.getSouthEast());
    // With nothing to show, the most visited places stand for the city.
    return points.length
      ? points
      : city.places.columns.poi.slice(0, 20).map((_, number) => L.latLng(city.places.at(number)));
  }

  // A small map cannot show a stop's surroundings and a suggestion across town at once, so during a walk it shows the first.
  #wanted(view) {
    const stop = view.state.view === "next" && walked(view.state).length && view.trail.stops.at(-1);
    if (!stop || Math.min(this.map.getSize().x, 2 * this.map.getSize().y) > SMALL_MAP_PIXELS)
      return this.#everything(view);
    const here = L.latLng(stop);
    return [
      here,
      ...numbered(view)
        .map((place) => L.latLng(place))
        .filter((each) => each.distanceTo(here) < NEARBY_METRES),
    ];
  }

  // The edges that the tools and the cards cover.
  #margins() {
    const covered = parseInt(getComputedStyle(this.map.getContainer()).getPropertyValue("--covered"), 10) || 0;
    const edge = Math.min(70, this.map.getSize().y / 10);
    return { before: L.point(35 + edge, 50 + edge), after: L.point(covered + edge, edge) };
  }

  // Unless `always`, it moves only if something would be out of sight.
  #frame(points, always) {
    const bounds = L.latLngBounds(points);
    const { before, after } = this.#margins();
    const corners = [before, this.map.getSize().subtract(after)].map((each) => this.map.containerPointToLatLng(each));
    if (!always && L.latLngBounds(corners).pad(0.02).contains(bounds)) return;
    this.map.fitBounds(bounds, { paddingTopLeft: before, paddingBottomRight: after, maxZoom: 16, animate: false });
  }
}
