// The page's state and controls. The server keeps none: the stops clicked here travel with each request.
import { get, post } from "./api.js";
import { Clock, HOUR } from "./clock.js";
import { byId, element } from "./dom.js";
import { CityMap } from "./map.js";
import { count, showFound, showSuggestions, showTaste, showTrail } from "./panels.js";

const [CHIPS, DRAWN_STOPS, LISTED_TRAVELLERS] = [4, 8, 200];
const [NEW_VISITOR, OTHER_USER] = ["new", "other"];
const main = document.querySelector("main");
const map = new CityMap(byId("map"), { onGo: go, onPoint: point });

let model, cities;
let city; // { name, clock, categories, chosen, travellers }
let walk; // { user, start, history }, where `start` is when the stored trail ends

// Runs one action at a time, so that a slow answer never lands on a later state.
let queue = Promise.resolve();
let waiting = 0;
function act(action) {
  main.ariaBusy = String(++waiting > 0);
  queue = queue
    .then(action)
    .then(() => "", (error) => error.message)
    .then((problem) => {
      Object.assign(byId("problem"), { textContent: problem, hidden: !problem });
      main.ariaBusy = String(--waiting > 0);
    });
}

const lastStop = () => Date.parse(walk.history.at(-1)?.time ?? walk.start);
const now = () => city.clock.next(byId("hour").valueAsNumber, lastStop());
const setHour = (moment) => (byId("hour").value = city.clock.hour(moment));

async function refresh({ reframe = false } = {}) {
  const time = now();
  byId("clock").replaceChildren(element("b", {}, city.clock.time(time)), " ", city.clock.date(time));
  byId("hour").ariaValueText = byId("clock").textContent;
  byId("undo").hidden = !walk.history.length;
  const request = {
    city: city.name,
    user: walk.user,
    time: new Date(time).toISOString(),
    history: walk.history,
    new_only: byId("new-only").checked,
    categories: [...city.chosen],
  };
  const [answer, trail] = await Promise.all([post("v1/recommend", request), post("v1/trail", request)]);
  const lostFocus = document.activeElement.closest("#suggestions, .leaflet-marker-pane");
  showSuggestions(answer, { probabilities: model.probabilities, onGo: go, onPoint: point });
  showTrail(trail.stops, city.clock);
  showTaste(trail);
  map.show(trail.stops.slice(-DRAWN_STOPS), answer.recommendations, { reframe });
  if (lostFocus) byId("next-title").focus();
}

function point(index) {
  map.point(index);
  [...byId("suggestions").children].forEach((item, at) => item.classList.toggle("pointed", at === index));
}

function go({ poi }) {
  act(() => {
    const time = now();
    walk.history.push({ poi, time: new Date(time).toISOString() });
    setHour(time + HOUR);
    return refresh();
  });
}

function undo() {
  if (walk.history.length) setHour(Date.parse(walk.history.pop().time));
  if (!walk.history.length) byId("next-title").focus();
  return refresh();
}

function showCategories() {
  const chips = [...new Set([...city.categories.slice(0, CHIPS), ...city.chosen])].map((name) => {
    const chip = element("button", { className: "chip", ariaPressed: String(city.chosen.has(name)) }, name);
    chip.onclick = () => {
      if (!city.chosen.delete(name)) city.chosen.add(name);
      chip.ariaPressed = String(city.chosen.has(name));
      act(refresh);
    };
    return chip;
  });
  byId("chips").replaceChildren(...chips);
  const rest = city.categories.slice(CHIPS).sort((a, b) => a.localeCompare(b));
  byId("more").replaceChildren(new Option("More…", ""), ...rest.map((name) => new Option(name, name)));
  byId("more").hidden = !rest.length;
  byId("categories").hidden = !chips.length;
}

async function chooseTraveller() {
  const choice = byId("traveller").value;
  byId("other").hidden = choice !== OTHER_USER;
  const user = choice === OTHER_USER ? byId("user").value || null : (city.travellers[choice]?.user ?? null);
  const afterTheLog = new Date(Date.parse(model.last) + 1000).toISOString();
  const { stops } = await post("v1/trail", { city: city.name, user, time: afterTheLog });
  walk = { user, start: stops.at(-1)?.time ?? model.last, history: [] };
  setHour(lastStop() + 1.5 * HOUR);
  if (!stops.length || byId("hour").valueAsNumber < 7) byId("hour").value = 11;
  await refresh({ reframe: true });
}

async function chooseCity() {
  const { name, zone } = cities[byId("city").selectedIndex];
  const wasNew = byId("traveller").value === NEW_VISITOR;
  const [backdrop, { travellers }] = await Promise.all([
    get("v1/backdrop", { city: name }),
    get("v1/travellers", { city: name, limit: LISTED_TRAVELLERS }),
  ]);
  city = { name, clock: new Clock(zone), categories: backdrop.categories, chosen: new Set(), travellers };
  map.backdrop.show(backdrop);
  showCategories();
  const options = travellers.map(({ user, home }, at) => new Option(`${user}, ${home === name ? "local" : `from ${home}`}`, at));
  byId("traveller").replaceChildren(new Option("A new visitor", NEW_VISITOR), new Option("Type an id…", OTHER_USER), ...options);
  // The most active visitors are nearly locals, so start a little way down the list.
  const visitors = travellers.filter(({ home }) => home !== name).length;
  if (!wasNew && travellers.length) byId("traveller").value = Math.floor(visitors / 8);
  await chooseTraveller();
}

function closeSearch() {
  byId("search").value = "";
  byId("found").hidden = true;
}

async function search() {
  const q = byId("search").value;
  if (!q.trim()) return void (byId("found").hidden = true);
  const { places } = await get("v1/places", { city: city.name, q, limit: 6 });
  if (byId("search").value !== q) return;
  showFound(places, (place) => {
    closeSearch();
    byId("search").focus();
    go(place);
  });
}

async function start() {
  [model, { cities }] = await Promise.all([get("v1/model"), get("v1/cities")]);
  if (!cities.length) throw new Error("This model has no public place to show.");
  byId("model").textContent = `${model.model} · ${count(model.pois, "place")} · ${count(model.users, "traveller")}`;
  const mostVisited = cities.reduce((best, each) => (each.visitor_checkins > best.visitor_checkins ? each : best));
  cities.sort((a, b) => a.name.localeCompare(b.name));
  byId("city").replaceChildren(...cities.map((each) => new Option(each.name)));
  byId("city").selectedIndex = cities.indexOf(mostVisited);
  await chooseCity();
}

let typing;
byId("city").onchange = () => act(chooseCity);
byId("traveller").onchange = byId("user").onchange = () => act(chooseTraveller);
byId("hour").oninput = () => {
  const hour = byId("hour").value;
  act(() => byId("hour").value === hour && refresh()); // While it is dragged, only the latest hour is asked for.
};
byId("new-only").onchange = () => act(refresh);
byId("undo").onclick = () => act(undo);
byId("streets").onchange = ({ target }) => map.showStreets(target.checked);
byId("streets").checked = false; // Some browsers restore it, and tiles are to be asked for each time.
byId("more").onchange = ({ target }) => {
  if (target.value) city.chosen.add(target.value);
  showCategories();
  act(refresh);
};
byId("search").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(() => act(search), 150);
};
byId("finder").addEventListener("keydown", ({ key }) => key === "Escape" && closeSearch());
act(start);
