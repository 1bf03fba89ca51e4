// A city's public places. They are looked up here, so the server never learns which were pointed at or searched for.
import { fold, placeName } from "./words.js";

// The kinds that `suggest` offers. Each has a colour in theme.css.
export const OUTINGS = ["food", "drink", "sights", "outdoors", "culture", "entertainment", "shopping"];

export class Places {
  #numbers;
  #texts;

  constructor(backdrop) {
    this.columns = backdrop;
    this.categories = backdrop.categories;
    this.kinds = backdrop.kinds;
  }

  at(number) {
    const { poi, lat, lon, name, category, kind, visitors } = this.columns;
    return {
      poi: poi[number],
      lat: lat[number],
      lon: lon[number],
      name: name[number],
      category: this.categories[category[number]],
      kind: this.kinds[kind[number]],
      visitors: visitors[number],
    };
  }

  #number(id) {
    this.#numbers ??= new Map(this.columns.poi.map((each, number) => [each, number]));
    return this.#numbers.get(id);
  }

  withId(poi) {
    return this.#number(poi) === undefined ? { poi } : this.at(this.#number(poi));
  }

  // The numbers of the places with each typed word in their name or category, after the one with just that id.
  search(typed) {
    const shown = (place) => fold(`${placeName(place)} ${(place.name && place.category) || ""}`);
    this.#texts ??= this.columns.poi.map((_, number) => shown(this.at(number)));
    const exact = this.#number(typed.trim());
    return [...new Set([...(exact === undefined ? [] : [exact]), ...matching(this.#texts, typed)])];
  }
}

// The indexes of the folded texts that hold each typed word: first those with just these words, then those where
// each is a whole word, then those where it starts one.
export function matching(texts, typed) {
  const words = fold(typed).split(/\s+/);
  const ranks = [[], [], [], []];
  texts.forEach((text, index) => {
    if (!words.every((word) => text.includes(word))) return;
    const has = (ending) => words.every((word) => ` ${text} `.includes(` ${word}${ending}`));
    ranks[text === words.join(" ") ? 0 : has(" ") ? 1 : has("") ? 2 : 3].push(index);
  });
  return ranks.flat();
}
