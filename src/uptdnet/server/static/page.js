// Joins the parts: what each action changes in the state, and what is drawn from it.
import { Controls } from "./controls.js";
import { byId, keepingFocus, once } from "./dom.js";
import { CityMap } from "./map.js";
import { rows, showResults } from "./results.js";
import { added, around, asEnd, goneTo, kept, replanned, swapped, undone } from "./state.js";
import { Store } from "./store.js";
import { signOut, token } from "./token.js";
import { showTaste, showTrail } from "./traveller.js";

const main = document.querySelector("main");
const store = new Store({ draw, report });
const planning = () => store.view.state.view === "plan";
const planned = () => store.view.answer.stops.map(({ poi }) => poi);

// For what was chosen from the answer on the page: that means nothing once another answer is on its way.
const act = (fields) => !store.busy && store.change(fields);

async function go(place) {
  if (!(await act((state) => goneTo(state, place)))) return;
  const isBelowMap = getComputedStyle(byId("stage")).position === "sticky";
  byId("title").scrollIntoView({ block: "nearest" });
  byId("trail-card").scrollIntoView({ block: isBelowMap ? "start" : "nearest" });
}

function point(index) {
  map.point(index);
  rows().forEach((row, at) => row.classList.toggle("pointed", at === index));
}

// What a card on the map offers, for a place or a bare point.
function offers(place) {
  const nearby = ["Look around here", () => act((state) => around(state, place))];
  if (!place.poi) return [nearby];
  if (!planning()) return [["Go here", () => go(place)], nearby];
  return [
    ["Add to the plan", () => act((state) => added(state, place.poi))],
    ["Start here", () => act((state) => asEnd(state, "start", place.poi))],
    ["End here", () => act((state) => asEnd(state, "end", place.poi))],
  ];
}

const map = new CityMap(byId("map"), {
  offers,
  onPin: (place, index) => (planning() ? rows()[index].querySelector("button").focus() : go(place)),
  onPoint: point,
  onMoveNear: (position) => store.change((state) => around(state, position)),
});

const controls = new Controls({
  change: (fields, options) => store.change(fields, options),
  onFound: (place) => (planning() ? map.openCard(place, { focus: true }) : go(place)),
  here: () => store.view.state.near ?? store.view.trail.stops.at(-1) ?? map.centre,
});

const rowActions = {
  onGo: go,
  onKeep: ({ poi }) => act((state) => kept(state, planned(), poi)),
  onSwap: ({ poi }) => act((state) => swapped(state, planned(), poi)),
  onPoint: point,
};

function draw(view, earlier) {
  keepingFocus(() => {
    controls.show(view);
    showResults(view, rowActions);
    showTrail(view);
    showTaste(view.trail);
    map.show(view, earlier);
  }, byId("title"));
  byId("back").hidden = !history.state?.undoable;
  byId("sign-out").hidden = !token();
}

function report({ busy, problem }) {
  main.ariaBusy = String(busy);
  if (busy) return;
  keepingFocus(() => (byId("problem").hidden = !problem), byId("title"));
  byId("problem").firstElementChild.textContent = problem
    ? `${problem} ${store.view ? "Nothing was changed." : ""}`
    : "";
  byId("start-over").hidden = Boolean(store.view) || !location.hash;
  byId("stale").hidden = !problem || !store.view;
  main.classList.toggle("stale", Boolean(problem));
}

byId("undo").onclick = once(() => act((state) => undone(state, store.view.trail.stops.at(-2))));
byId("replan").onclick = once(() => act((state) => replanned(state, planned())));
byId("unswap").onclick = once(() => act(() => ({ skip: [] })));
byId("back").onclick = once(() => history.back());
byId("retry").onclick = () => store.open();
byId("sign-out").onclick = () => {
  signOut();
  location.reload();
};
map.offerStreets(byId("streets"), byId("streets-note"));
store.open();
