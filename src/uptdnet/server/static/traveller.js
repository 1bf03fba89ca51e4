// The cards on the traveller: their latest stops, and their taste.
import { clock, inZone, shortDay } from "./clock.js";
import { byId, element, span } from "./dom.js";
import { walked } from "./state.js";
import { placeName } from "./words.js";

const LISTED_STOPS = 5;

export function showTrail({ trail, city, state }) {
  const items = trail.stops.slice(-LISTED_STOPS).map((stop) => {
    const time = inZone(stop.time, city.zone);
    const when = element("time", { dateTime: stop.time }, `${shortDay(time)} ${clock(time)}`);
    return element("li", {}, element("bdi", {}, placeName(stop)), stop.private && span("tag", "private"), when);
  });
  byId("trail").replaceChildren(...items);
  byId("undo").hidden = !walked(state).length;
  byId("trail-card").hidden = !items.length && byId("undo").hidden;
}

export function showTaste({ city, home, taste, taste_by: by }) {
  byId("taste-card").hidden = !taste.length || !home;
  byId("taste-title").textContent = by === "category" ? "Taste" : "When they go out";
  byId("taste-home").replaceChildren("At home", span("quiet", home));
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
