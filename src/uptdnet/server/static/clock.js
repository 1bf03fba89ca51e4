// A time here is text such as "2025-03-01T19:00", on the city's clock. The server reads it so, too.
const HOUR = 3_600_000;

const asUtc = (time) => Date.parse(`${time}Z`);
const written = (options) => (time) =>
  new Date(asUtc(time)).toLocaleDateString("en-GB", { timeZone: "UTC", ...options });

export const later = (time, hours) => new Date(asUtc(time) + hours * HOUR).toISOString().slice(0, 16);
export const isTime = (text) =>
  /^[12]\d{3}-\d\d-\d\dT\d\d:00$/.test(text) && !isNaN(asUtc(text)) && later(text, 0) === text;
export const at = (day, hour) => `${day}T${String(hour).padStart(2, "0")}:00`;
export const dayOf = (time) => time.slice(0, 10);
export const hourOf = (time) => Number(time.slice(11, 13));
export const clock = (time) => time.slice(11, 16);
export const shortDay = written({ day: "numeric", month: "short" });
export const weekday = written({ weekday: "short" });
export const longDay = written({ weekday: "long", day: "numeric", month: "long" });
export const minutesBetween = (from, to) => Math.floor(Date.parse(to) / 60_000) - Math.floor(Date.parse(from) / 60_000);

// Sweden writes dates as ISO 8601 does.
export const inZone = (moment, timeZone) =>
  new Date(moment).toLocaleString("sv", { timeZone }).slice(0, 16).replace(" ", "T");

// The same time, unless the clocks skip it when summer time begins.
export function existing(time, zone) {
  const offset = (moment) => asUtc(inZone(moment, zone)) - moment;
  const exists = [-24, 24].some((hours) => inZone(asUtc(time) - offset(asUtc(time) + hours * HOUR), zone) === time);
  return exists ? time : later(time, 1);
}
