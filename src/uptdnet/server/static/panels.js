// The lists beside the map.
import { byId, element, placeName, span } from "./dom.js";

const LISTED_STOPS = 5;
const percent = (share) => `${(100 * share).toFixed(share && share < 0.1 ? 1 : 0)}%`;
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

function title(place) {
  const detail = place.name ? place.category : place.category && place.poi.slice(-6);
  const details = [!place.name?.includes(detail) && detail, place.kind].filter(Boolean).join(" · ");
  return span("title", element("bdi", {}, placeName(place)), details && span("quiet", details));
}

export function showSuggestions(answer, { probabilities, onGo, onPoint }) {
  const items = answer.recommendations.map((place, at) => {
    const [point, leave] = [() => onPoint(at), () => onPoint(null)];
    const score = span("score", percent(place.score));
    const button = element(
      "button",
      { onclick: () => onGo(place), onmouseenter: point, onfocus: point, onmouseleave: leave, onblur: leave },
      span(place.new ? "pin" : "pin again", String(at + 1)),
      span(
        "about",
        span("headline", title(place), !place.new && span("tag", "been before"), probabilities && score),
        place.reasons.length && span("reasons", ...place.reasons.map((reason) => span("", reason))),
      ),
    );
    return element("li", {}, button);
  });
  byId("suggestions").replaceChildren(...items);
  const basis = `From ${answer.basis}${answer.checkins ? ` (${count(answer.checkins, "check-in")})` : ""}.`;
  const advice = items.length ? "Pick one to go." : "No place passes the filters.";
  byId("basis").textContent = [basis, ...answer.notes, advice].join(" ");
}

export function showTrail(stops, clock) {
  const items = stops.slice(-LISTED_STOPS).map((stop) => {
    const moment = Date.parse(stop.time);
    const when = element("time", { dateTime: stop.time }, `${clock.day(moment)} ${clock.time(moment)}`);
    return element("li", {}, element("bdi", {}, placeName(stop)), stop.private && span("tag", "private"), when);
  });
  byId("trail").replaceChildren(...items);
  byId("trail-note").textContent = items.length ? "" : "No stop in this city yet. Click any place to go there.";
}

export function showTaste({ city, home, taste, taste_by: by }) {
  byId("taste-card").hidden = !taste.length;
  byId("taste-title").textContent = by === "category" ? "Taste" : "When they go out";
  byId("taste-home").replaceChildren("At home", span("quiet", home ?? "unknown"));
  byId("taste-here").replaceChildren("Here", span("quiet", city));
  const most = Math.max(...taste.flatMap((each) => [each.home, each.here]));
  const cell = (share, side) => {
    const bar = span(`bar ${side}`);
    bar.style.setProperty("--share", share / most);
    return element("td", {}, span("measure", share && bar, share ? `${Math.round(100 * share) || "<1"}%` : "–"));
  };
  const rows = taste.map(({ label, home, here }) =>
    element("tr", {}, element("th", { scope: "row", title: label }, label), cell(home, "home"), cell(here, "here")),
  );
  byId("taste").tBodies[0].replaceChildren(...rows);
}

export function showFound(places, onGo) {
  const items = places.map((place) => element("li", {}, element("button", { onclick: () => onGo(place) }, title(place))));
  byId("found").replaceChildren(...(items.length ? items : [element("li", { className: "quiet" }, "No such place.")]));
  byId("found").hidden = false;
}
