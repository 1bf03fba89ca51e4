// A text box with a list to browse, after the ARIA combobox pattern. Nothing is chosen before Enter or a click.
import { element } from "./dom.js";

const PAGE = 40;

export class Combobox {
  #values = [];
  #active = -1;
  #text = "";

  // `find(text)` gives the values, or null for no list. `show(value)` gives an option's contents.
  constructor(input, { find, show, choose }) {
    Object.assign(this, { input, find, show, choose });
    this.list = element("ul", { id: `${input.id}-options`, role: "listbox", ariaLabel: "Matches", tabIndex: -1 });
    this.total = element("p", { className: "quiet", role: "status" });
    this.popup = element("div", { className: "options", hidden: true }, this.list, this.total);
    input.after(this.popup);
    input.setAttribute("aria-controls", this.list.id);
    Object.assign(input, {
      role: "combobox",
      ariaAutoComplete: "list",
      ariaExpanded: "false",
      autocomplete: "off",
      spellcheck: false,
    });
    input.oninput = () => this.#open();
    input.onclick = () => this.popup.hidden && this.#open();
    input.onfocus = () => input.select();
    input.onblur = () => this.reset();
    input.onkeydown = (event) => this.#press(event);
    this.popup.onmousedown = (event) => event.preventDefault(); // The box keeps the focus.
    this.list.onscroll = () =>
      this.list.scrollTop + 2 * this.list.clientHeight > this.list.scrollHeight && this.#extend();
  }

  // What the box holds while nothing is being typed.
  set text(text) {
    const untouched = this.input.value === this.#text;
    this.#text = text;
    if (untouched) this.input.value = text;
  }

  reset() {
    this.input.value = this.#text;
    this.#close();
  }

  get #typed() {
    return this.input.value === this.#text ? "" : this.input.value;
  }

  #open() {
    const values = this.find(this.#typed);
    this.#close();
    if (!values) return;
    this.#values = values;
    this.#extend();
    this.total.textContent = values.length ? `${values.length.toLocaleString("en")} found` : "Nothing matches.";
    this.popup.hidden = false;
    this.input.ariaExpanded = "true";
    this.popup.scrollIntoView({ block: "nearest" });
  }

  #close() {
    this.#activate(-1);
    this.#values = [];
    this.list.replaceChildren();
    this.popup.hidden = true;
    this.input.ariaExpanded = "false";
  }

  #extend() {
    const first = this.list.children.length;
    const options = this.#values.slice(first, first + PAGE).map((value, at) => {
      const properties = { id: `${this.list.id}-${first + at}`, role: "option", onclick: () => this.#choose(value) };
      return element(
        "li",
        { ...properties, ariaSetSize: this.#values.length, ariaPosInSet: first + at + 1 },
        ...this.show(value),
      );
    });
    this.list.append(...options);
  }

  #activate(index) {
    this.list.children[this.#active]?.removeAttribute("aria-selected");
    if (index >= this.list.children.length) this.#extend();
    const option = this.list.children[index];
    this.#active = option ? index : -1;
    this.input.setAttribute("aria-activedescendant", option?.id ?? "");
    option?.setAttribute("aria-selected", "true");
    option?.scrollIntoView({ block: "nearest" });
  }

  #choose(value) {
    this.reset();
    this.choose(value);
  }

  #press(event) {
    if (event.isComposing) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      if (this.popup.hidden) this.#open();
      this.#activate(Math.min(this.#active + step, this.#values.length - 1));
    } else if (event.key === "Enter") {
      if (this.popup.hidden) this.#open();
      const index = this.input.value === this.#text ? this.#active : Math.max(this.#active, 0);
      if (index in this.#values) this.#choose(this.#values[index]);
    } else if (event.key === "Escape") {
      this.popup.hidden ? this.reset() : this.#close();
    } else {
      return;
    }
    event.preventDefault();
  }
}
