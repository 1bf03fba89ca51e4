// Keeps the page, its address and the server in step. A change counts only once the server has answered for it.
import { get } from "./api.js";
import { load } from "./load.js";
import { fromAddress, toAddress } from "./state.js";

const LOOK_EVERY_MS = 3000;

export class Store {
  view = null; // The state on the page, with the server's answers for it.
  #pending = null; // The latest state that was asked for. Answers for any earlier one are dropped.
  #gesture = null;
  #failed = false;

  // `draw(view, earlier)` shows a view, and `report({ busy, problem })` how the asking goes.
  constructor({ draw, report }) {
    Object.assign(this, { draw, report });
    addEventListener("popstate", () => this.open());
    setInterval(() => this.#followModel(), LOOK_EVERY_MS);
  }

  get busy() {
    return this.#pending !== null;
  }

  // Draws what the address says.
  open() {
    this.#gesture = null;
    return this.#show(fromAddress(location.hash), () => false);
  }

  // `fields(state)` gives the fields to change. Changes in a row with one `gesture`, such as a drag, are one step back.
  change(fields, { gesture = null } = {}) {
    const state = this.#pending ?? this.view.state;
    // Going by way of the address, so that a reload asks for exactly the same.
    return this.#show(fromAddress(toAddress({ ...state, held: [], ...fields(state) })), () => {
      const goesOn = gesture && gesture === this.#gesture;
      this.#gesture = gesture;
      return !goesOn;
    });
  }

  async #show(state, isStep) {
    this.#pending = state;
    this.report({ busy: true });
    const earlier = this.view;
    const { view, problem } = await load(state, earlier).then(
      (view) => ({ view }),
      (error) => ({ problem: error.message }),
    );
    if (this.#pending !== state) return false;
    this.#pending = null;
    this.#failed = !view;
    if (view) {
      this.view = view;
      const address = toAddress(view.state);
      if (isStep() && address !== location.hash) history.pushState({ undoable: true }, "", address);
      else history.replaceState(history.state, "", address);
    }
    if (this.view) this.draw(this.view, earlier); // After a failure, this puts the controls back.
    this.report({ busy: false, problem });
    return !this.#failed;
  }

  async #followModel() {
    const idle = () => this.view && !this.busy && !this.#failed;
    if (document.hidden || !idle()) return;
    const model = await get("v1/model").catch(() => null);
    if (model && idle() && [this.view.model.id, this.view.answer.model ?? model.id].some((id) => id !== model.id))
      this.open();
  }
}
