// The page's one state, and its address. It stands after the "#", which a browser sends to no server.
import { dayOf, hourOf, isTime, later } from "./clock.js";

export const [MOST_HOURS, MOST_STOPS] = [16, 12];

// A field's `read` takes its values in the address. What makes no sense there gives the default.
const one = (parse, otherwise = null) => ({
  read: ([text]) => (text && parse(text)) || otherwise,
  write: (value) => [value],
});
const many = { read: (texts) => texts, write: (values) => values };
const text = one(String);
const choice = (...values) => one((given) => values.find((each) => each === given), values[0]);
const upTo = (most) => one((given) => /^\d+$/.test(given) && given <= most && Number(given));

function readCircle(given) {
  const [lat, lon, km] = given.split(",").map(Number);
  return Math.abs(lat) <= 90 && Math.abs(lon) <= 180 && km > 0 && km <= 1000 && { lat, lon, km };
}

const FIELDS = {
  city: text,
  user: text,
  view: choice("next", "plan"),
  mode: choice("suggest", "predict", "checkin"),
  time: one((given) => isTime(given) && given),
  kinds: many,
  categories: many,
  interests: many,
  newOnly: one((given) => given === "true", false),
  near: { ...one(readCircle), write: (near) => [[near.lat.toFixed(5), near.lon.toFixed(5), near.km].join()] },
  walk: {
    read: (texts) =>
      texts.map((each) => ({ time: each.slice(0, 16), poi: each.slice(17) })).filter(({ time }) => isTime(time)),
    write: (stops) => stops.map(({ time, poi }) => `${time},${poi}`),
  },
  hours: upTo(MOST_HOURS),
  stops: upTo(MOST_STOPS),
  travel: choice("walk", "bike", "drive"),
  start: text,
  end: text,
  keep: many,
  skip: many,
  held: many, // The stops that stay while one is kept or swapped, with "" for the one to replace.
};

export function fromAddress(hash) {
  const given = new URLSearchParams(hash.slice(1));
  return Object.fromEntries(Object.entries(FIELDS).map(([name, field]) => [name, field.read(given.getAll(name))]));
}

const DEFAULTS = fromAddress("");
const defaults = (...names) => Object.fromEntries(names.map((name) => [name, DEFAULTS[name]]));

export function toAddress(state) {
  const pairs = Object.entries(FIELDS)
    .filter(([name]) => state[name] !== DEFAULTS[name])
    .flatMap(([name, field]) => field.write(state[name]).map((value) => [name, value]));
  return `#${new URLSearchParams(pairs)}`.replaceAll("%3A", ":").replaceAll("%2C", ",");
}

export const without = (list, value) => list.filter((each) => each !== value);
export const toggled = (list, value) => (list.includes(value) ? without(list, value) : [...list, value]);

// Those of the stops made on the page that lie before its time.
export const walked = (state) => state.walk.filter(({ time }) => time < state.time);

// A plan sets out from the chosen place or point, or else from where today's walk has led.
export function startOfPlan(state) {
  const last = walked(state).at(-1);
  return state.start ?? (!state.near && last && dayOf(last.time) === dayOf(state.time) ? last.poi : null);
}

// Unless told otherwise, a plan takes eight hours, or what is left of the evening.
export const hoursOfPlan = (state) => state.hours ?? Math.max(3, Math.min(8, 23 - hourOf(state.time)));

// Each of the rest gives the fields that an action changes.

export const asTraveller = (user) => ({ ...defaults("time", "walk", "start", "end", "keep", "skip"), user });

export const inCity = (state, city) => ({ ...asTraveller(state.user), ...defaults("near", "categories"), city });

// A distance limit moves along with the walk.
const nearTo = ({ near }, place) => (near && place ? { ...near, lat: place.lat, lon: place.lon } : near);

export const goneTo = (state, place) => ({
  walk: [...walked(state), { poi: place.poi, time: state.time }],
  time: later(state.time, 1),
  near: nearTo(state, place),
});

export const undone = (state, stopBefore) => ({
  walk: walked(state).slice(0, -1),
  time: walked(state).at(-1).time,
  near: nearTo(state, stopBefore),
});

export const around = (state, { lat, lon }, km = state.near?.km ?? 1) => ({ near: { lat, lon, km } });

export const added = (state, poi) => ({ keep: [...without(state.keep, poi), poi], skip: without(state.skip, poi) });

export const asEnd = (state, end, poi) => ({
  [end]: poi,
  keep: without(state.keep, poi),
  skip: without(state.skip, poi),
});

export const kept = (state, planned, poi) => ({ keep: toggled(state.keep, poi), held: planned });

export const swapped = (state, planned, poi) => ({
  keep: without(state.keep, poi),
  skip: [...state.skip, poi],
  held: planned.map((each) => (each === poi ? "" : each)),
});

export const replanned = (state, planned) => ({
  skip: [...state.skip, ...planned.filter((poi) => !state.keep.includes(poi))],
});
