// Asks the server for all that the page needs to draw a state. The server keeps none: the walk goes with each request.
import { get, post, Refusal } from "./api.js";
import { at, dayOf, existing, hourOf, inZone, later } from "./clock.js";
import { Places } from "./places.js";
import { hoursOfPlan, inCity, startOfPlan, walked } from "./state.js";
import { fold } from "./words.js";

const LISTED_TRAVELLERS = 1000;
const [EARLIEST, MORNING, LATEST] = [7, 10, 20];

async function loadCities() {
  const { cities } = await get("v1/cities");
  if (!cities.length) throw new Error("This model has no public place to show.");
  return cities;
}

async function loadCity({ name, zone }) {
  const [backdrop, { travellers }] = await Promise.all([
    get("v1/backdrop", { city: name }),
    get("v1/travellers", { city: name, limit: LISTED_TRAVELLERS }),
  ]);
  return { name, zone, places: new Places(backdrop), travellers };
}

// A known traveller resumes after their last stop in the city. Anyone else arrives the morning after the log ends.
async function firstTime(user, city, model) {
  const end = model.last ? Date.parse(model.last) + 1000 : Date.now();
  const trail = user && (await post("v1/trail", { city: city.name, user, time: new Date(end) }));
  const last = trail?.stops.at(-1);
  const time = later(inZone(last?.time ?? end, city.zone), last ? 2 : 0);
  const hour = hourOf(time);
  if (last && hour >= EARLIEST && hour <= LATEST) return at(dayOf(time), hour);
  return at(dayOf(later(time, hour < EARLIEST ? 0 : 24)), MORNING);
}

function ask(state, who) {
  const { mode, kinds, categories, interests, near } = state;
  const request = { ...who, mode, kinds, categories, interests, new_only: state.newOnly };
  if (near) Object.assign(request, { near: { lat: near.lat, lon: near.lon }, radius_km: near.km });
  if (state.view === "next") return post("v1/recommend", request);
  return post("v1/plan", {
    ...request,
    start: startOfPlan(state),
    end: state.end,
    until: later(state.time, hoursOfPlan(state)),
    stops: state.held.length || state.stops,
    include: [...new Set([...state.held, ...state.keep])].filter(Boolean),
    exclude: state.skip,
    travel: state.travel,
  });
}

// A wish that cannot be met is drawn like any other answer, with its controls, so that it can be taken back.
function asAnswer(error) {
  if (error instanceof Refusal) return { refusal: error.message };
  throw error;
}

const samePlaces = (one, other) => ["id", "pois", "cities"].every((field) => one[field] === other[field]);

// `earlier` is the result of an earlier call, if any. The state comes back with its city and time filled in.
export async function load(wanted, earlier) {
  const model = await get("v1/model");
  const known = earlier && samePlaces(model, earlier.model) ? earlier : null;
  const cities = known?.cities ?? (await loadCities());
  const named =
    cities.find(({ name }) => name === wanted.city) ??
    cities.find(({ name }) => fold(name) === fold(wanted.city ?? ""));
  const chosen = named ?? cities.reduce((best, each) => (each.visitor_checkins > best.visitor_checkins ? each : best));
  const city = known?.city.name === chosen.name ? known.city : await loadCity(chosen);

  const lost = wanted.city && !named;
  const state = { ...wanted, ...(lost && inCity(wanted)), city: city.name };
  state.time = existing(state.time ?? (await firstTime(state.user, city, model)), city.zone);
  if (state.view === "plan" && state.mode === "checkin") state.mode = "predict";

  const who = { city: city.name, user: state.user, time: state.time, history: walked(state) };
  const [trail, answer] = await Promise.all([post("v1/trail", who), ask(state, who).catch(asAnswer)]);
  const notes = [...(lost ? [`This model has no city “${wanted.city}”.`] : []), ...(answer.notes ?? [])];
  return { state, model, cities, city, trail, answer, notes };
}
