// The answer: a list of next stops, a day's plan as a timeline, or why there is neither.
import { clock, longDay, minutesBetween } from "./clock.js";
import { byId, element, once, span } from "./dom.js";
import { count, distance, duration, percent, pin, placeName, reasons, title } from "./words.js";

const TITLES = { suggest: "Worth going next", predict: "Likeliest next check-in", checkin: "Likeliest check-in now" };
const TRAVEL = { walk: "on foot", bike: "by bike", drive: "by car" };
const DAWDLING_MINUTES_A_KM = 20; // A longer gap between two stops is a wait, by any way of travel.

const time = (moment) => element("time", { dateTime: moment }, clock(moment));

function pointing(index, onPoint) {
  const [point, leave] = [() => onPoint(index), () => onPoint(null)];
  const item = element("li", { className: "place", onmouseenter: point, onmouseleave: leave });
  item.addEventListener("focusin", point);
  item.addEventListener("focusout", leave);
  return item;
}

function suggestions({ answer, model }, { onGo, onPoint }) {
  // While a model is being swapped, one may have described itself and the other have answered.
  const probabilities = model.probabilities && model.id === answer.model;
  return answer.recommendations.map((place, index) => {
    const item = pointing(index, onPoint);
    const headline = span(
      "headline",
      title(place),
      !place.new && span("tag", "been before"),
      probabilities && span("score", percent(place.score)),
    );
    const about = span("about", headline, reasons(place));
    item.append(element("button", { onclick: once(() => onGo(place)) }, pin(place, index + 1), about));
    return item;
  });
}

function plannedStop(stop, index, isKept, { onKeep, onSwap, onPoint }) {
  const button = (words, action, properties) => {
    const [dataset, ariaLabel] = [{ key: `${words} ${index}` }, `${words} ${placeName(stop)}`];
    return element(
      "button",
      { className: "chip", dataset, ariaLabel, onclick: once(() => action(stop)), ...properties },
      words,
    );
  };
  const buttons = [button("Keep", onKeep, { ariaPressed: String(isKept) }), button("Swap", onSwap)];
  const item = pointing(index, onPoint);
  item.append(
    span("times", time(stop.arrive), time(stop.leave)),
    pin(stop, index + 1),
    span("about", span("headline", title(stop), span("actions", ...buttons)), reasons(stop)),
  );
  return item;
}

function timeline({ answer, state, city }, actions) {
  const { start, stops, end, travel } = answer;
  const leg = (km, left, arrived) => {
    const minutes = Math.max(1, minutesBetween(left, arrived));
    const spare = minutes > DAWDLING_MINUTES_A_KM * (km + 1) && ", with time to spare";
    return element("li", { className: "leg quiet" }, `${duration(minutes)} · ${distance(km)} ${TRAVEL[travel]}`, spare);
  };
  const terminus = (place, words) => {
    const name = place.poi === null ? "Your point" : placeName({ ...city.places.withId(place.poi), name: place.name });
    const about = span("title", element("bdi", {}, name), " ", span("quiet", words));
    return element("li", { className: "terminus" }, span("times", time(place.time)), span("stop"), about);
  };
  const left = [start?.time, ...stops.map((stop) => stop.leave)];
  return [
    start && terminus(start, "start"),
    ...stops.flatMap((stop, index) => [
      left[index] && leg(stop.km, left[index], stop.arrive),
      plannedStop(stop, index, state.keep.includes(stop.poi), actions),
    ]),
    end && left.at(-1) && leg(end.km, left.at(-1), end.time),
    end && terminus(end, "end"),
  ].filter(Boolean);
}

function summary({ answer, notes }) {
  if (answer.refusal) return notes.join(" ");
  const basis = `From ${answer.basis}${answer.checkins ? ` (${count(answer.checkins, "check-in")})` : ""}.`;
  if (answer.stops)
    return [
      `${count(answer.stops.length, "stop")}, ${distance(answer.km)} ${TRAVEL[answer.travel]}.`,
      basis,
      ...notes,
    ].join(" ");
  return [basis, ...notes, answer.recommendations.length ? "Pick one to go." : "No place passes the filters."].join(
    " ",
  );
}

// The server's refusal speaks of places by their ids.
function withNames({ answer, city }) {
  return answer.refusal.replace(/'([^']+)'( in include)?/g, (quoted, poi) => {
    const place = city.places.withId(poi);
    return "lat" in place ? `“${placeName(place)}”` : quoted;
  });
}

export function showResults(view, actions) {
  const { state, answer } = view;
  byId("title").textContent = state.view === "plan" ? longDay(state.time) : TITLES[state.mode];
  byId("basis").textContent = summary(view);
  byId("refusal").hidden = !answer.refusal;
  byId("refusal").firstChild.textContent = answer.refusal ? withNames(view) : "";
  byId("unswap").hidden = state.view !== "plan" || !state.skip.length;
  byId("unswap").textContent = `Bring back ${count(state.skip.length, "place")} swapped out`;
  byId("replan").hidden = !answer.stops?.some(({ poi }) => !state.keep.includes(poi));
  byId("suggestions").replaceChildren(...(answer.recommendations ? suggestions(view, actions) : []));
  byId("plan").replaceChildren(...(answer.stops ? timeline(view, actions) : []));
}

export const rows = () => [...byId("results").querySelectorAll(".place")];
