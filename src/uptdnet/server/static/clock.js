// Times on a city's clock, whatever zone the browser is in.
export const HOUR = 3_600_000;

export class Clock {
  constructor(timeZone) {
    const format = (options) => new Intl.DateTimeFormat("en-GB", { timeZone, hourCycle: "h23", ...options }).format;
    this.time = format({ hour: "2-digit", minute: "2-digit" });
    this.day = format({ day: "numeric", month: "short" });
    this.date = format({ weekday: "short", day: "numeric", month: "short", year: "numeric" });
  }

  hour(moment) {
    return parseInt(this.time(moment), 10);
  }

  // The first time after `moment` that the clock strikes `hour`, so that no stop of a trail lies in the future.
  next(hour, moment) {
    const quarter = HOUR / 4; // Every zone's offset is a multiple of this.
    const first = (Math.floor(moment / quarter) + 1) * quarter;
    const twoDays = Array.from({ length: 192 }, (_, step) => first + step * quarter);
    return twoDays.find((each) => this.time(each) === `${String(hour).padStart(2, "0")}:00`) ?? first;
  }
}
