// The controls. Each one asks for a change of the state, and is set from the state that was drawn.
import { at, clock, dayOf, hourOf, later, weekday } from "./clock.js";
import { Combobox } from "./combobox.js";
import { byId, element, once, span } from "./dom.js";
import { matching, OUTINGS } from "./places.js";
import { around, asTraveller, hoursOfPlan, inCity, MOST_HOURS, MOST_STOPS, toggled, without } from "./state.js";
import { capital, count, distance, fold, placeName, title } from "./words.js";

const DISTANCES_KM = [0.5, 1, 2, 5, 10, 20];
const upTo = (most) => Array.from({ length: most }, (_, index) => index + 1);
const radios = (name) => [...document.getElementsByName(name)];
const among = (names, typed) => (typed.trim() ? matching(names.map(fold), typed).map((index) => names[index]) : names);

// Leaves the options alone if they are the same, since someone may have the list open.
function fill(select, options, value) {
  const present = [...select.options].map((option) => [option.label, option.value]);
  if (String(present) !== String(options)) select.replaceChildren(...options.map((each) => new Option(...each)));
  select.value = value ?? "";
}

export class Controls {
  #view;

  // `change` takes a function from the state to the fields to change. `here` gives the point to measure from.
  constructor({ change, onFound, here }) {
    this.change = change;
    const on = (id, fields) => (byId(id).onchange = ({ target }) => change((state) => fields(target.value, state)));
    on("city", (city, state) => inCity(state, city));
    on("views", (view) => ({ view }));
    on("modes", (mode) => ({ mode }));
    on("hours", (hours) => ({ hours: Number(hours) }));
    on("stops", (stops) => ({ stops: Number(stops) || null }));
    on("travel", (travel) => ({ travel }));
    on("new-only", () => ({ newOnly: byId("new-only").checked }));
    on("km", (km, state) => (km ? around(state, state.near ?? here(), Number(km)) : { near: null }));

    const [day, hour] = [byId("day"), byId("hour")];
    day.onchange = hour.oninput = ({ target }) => {
      if (target.validity.valid) change(() => ({ time: at(day.value, hour.value) }), { gesture: target.id });
    };
    day.onblur = () => day.validity.valid || (day.value = dayOf(this.#view.state.time));
    byId("refine").onclick = () => {
      byId("filters").hidden = !byId("filters").hidden;
      byId("refine").ariaExpanded = String(!byId("filters").hidden);
    };

    this.traveller = new Combobox(byId("traveller"), {
      find: (typed) => this.#travellers(typed),
      show: ({ user, about }) => [span("title", user ?? "A new visitor"), span("quiet", about)],
      choose: ({ user }) => change(() => asTraveller(user)),
    });
    this.comboboxes = [
      this.traveller,
      this.#picker("category", "categories", ({ categories }) => categories),
      this.#picker("interest", "interests", ({ kinds, categories }) => [
        ...kinds.filter((kind) => OUTINGS.includes(kind)),
        ...categories,
      ]),
      new Combobox(byId("search"), {
        find: (typed) => (typed.trim() ? this.#view.city.places.search(typed) : null),
        show: (number) => this.#found(this.#view.city.places.at(number), here()),
        choose: (number) => onFound(this.#view.city.places.at(number)),
      }),
    ];
  }

  #picker(id, field, names) {
    return new Combobox(byId(id), {
      find: (typed) =>
        among(names(this.#view.city.places), typed).filter((name) => !this.#view.state[field].includes(name)),
      show: (name) => [span("title", capital(name))],
      choose: (name) => this.change((state) => ({ [field]: [...without(state[field], name), name] })),
    });
  }

  #found(place, from) {
    const km = L.latLng(place).distanceTo(from) / 1000;
    return [title(place), span("quiet", `${count(place.visitors, "visitor")} · ${distance(km)}`)];
  }

  // Any id can be typed, since the list holds only those who have been to this city.
  #travellers(typed) {
    const { name, travellers } = this.#view.city;
    const listed = travellers.map(({ user, home }) => ({ user, about: home === name ? "local" : `from ${home}` }));
    const id = typed.trim();
    if (!id) return [{ user: null, about: "" }, ...listed];
    const alike = listed.filter(({ user, about }) => user !== id && fold(`${user} ${about}`).includes(fold(id)));
    return [listed.find(({ user }) => user === id) ?? { user: id, about: "use this id" }, ...alike];
  }

  show(view) {
    const { state, model, cities, city } = view;
    if (city !== this.#view?.city) this.comboboxes.forEach((each) => each.reset());
    this.#view = view;
    for (const id of ["who", "controls", "tools"]) byId(id).inert = false;
    byId("model").textContent = `${model.model} · ${count(model.pois, "place")} · ${count(model.users, "traveller")}`;
    const names = cities.map(({ name }) => name).sort((a, b) => a.localeCompare(b));
    fill(
      byId("city"),
      names.map((name) => [name, name]),
      state.city,
    );
    this.traveller.text = state.user ?? "";
    for (const name of ["view", "mode"]) radios(name).forEach((each) => (each.checked = each.value === state[name]));
    radios("mode").at(-1).parentElement.hidden = state.view === "plan";
    this.#showTimes(state);
    this.#showFilters(state, city.places);
    this.#showChosen(view);
  }

  #showTimes(state) {
    if (byId("day").value !== dayOf(state.time)) byId("day").value = dayOf(state.time); // Setting it interrupts typing.
    byId("hour").value = hourOf(state.time);
    byId("hour").ariaValueText = clock(state.time);
    byId("clock").replaceChildren(span("quiet", weekday(state.time)), " ", clock(state.time));
    byId("outing").hidden = state.view !== "plan";
    fill(
      byId("hours"),
      upTo(MOST_HOURS).map((hours) => [clock(later(state.time, hours)), hours]),
      hoursOfPlan(state),
    );
    fill(byId("stops"), [["Any", ""], ...upTo(MOST_STOPS).map((stops) => [stops, stops])], state.stops);
    byId("travel").value = state.travel;
  }

  #showFilters(state, places) {
    const offered = places.kinds.filter((kind) => state.mode !== "suggest" || OUTINGS.includes(kind));
    const chips = [...new Set([...offered, ...state.kinds])].map((kind) => {
      const onclick = () => this.change(({ kinds }) => ({ kinds: toggled(kinds, kind) }));
      const ariaPressed = String(state.kinds.includes(kind));
      return element(
        "button",
        { className: "chip kind", dataset: { kind, key: kind }, ariaPressed, onclick },
        capital(kind),
      );
    });
    byId("kinds").replaceChildren(...chips);
    byId("kinds").parentElement.hidden = !chips.length;
    for (const id of ["category", "interest"]) byId(id).closest(".field").hidden = !places.categories.length;
    const distances = [...new Set([...DISTANCES_KM, state.near?.km ?? 1])].sort((a, b) => a - b);
    fill(byId("km"), [["Any", ""], ...distances.map((km) => [`Within ${distance(km)}`, km])], state.near?.km);
    byId("new-only").checked = state.newOnly;
  }

  // All that narrows or tilts the answer, each with a way to drop it.
  #showChosen({ state, city, answer }) {
    const chip = (words, fields) => {
      const properties = { className: "chip", ariaLabel: `Remove: ${words}`, onclick: once(() => this.change(fields)) };
      return element("button", properties, span("", words));
    };
    const each = (field, words) =>
      state[field].map((value) => chip(words(value), (now) => ({ [field]: without(now[field], value) })));
    const name = (poi) => placeName(city.places.withId(poi));
    const chips = [
      ...each("kinds", (kind) => `Only ${kind}`),
      ...each("categories", (category) => `Only ${category}`),
      ...each("interests", (interest) => `Likes ${interest}`),
      state.near && chip(`Within ${distance(state.near.km)}`, () => ({ near: null })),
      state.newOnly && chip("Only new places", () => ({ newOnly: false })),
    ];
    if (state.view === "plan") {
      chips.push(
        state.start && chip(`From ${name(state.start)}`, () => ({ start: null })),
        state.end && chip(`To ${name(state.end)}`, () => ({ end: null })),
        ...(answer.refusal ? each("keep", (poi) => `Keep ${name(poi)}`) : []),
      );
    }
    byId("chosen").replaceChildren(...chips.filter(Boolean));
  }
}
