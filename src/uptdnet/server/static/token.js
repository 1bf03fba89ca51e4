// The server's token. A tab keeps it until it closes, or until any tab signs out.
import { element } from "./dom.js";

const KEY = "uptdnet-token";
const signOuts = new BroadcastChannel(KEY);
let asking = null;

export const token = () => sessionStorage.getItem(KEY);
export const keepToken = (text) => sessionStorage.setItem(KEY, text.trim());

export function signOut() {
  sessionStorage.removeItem(KEY);
  signOuts.postMessage(null);
}

signOuts.onmessage = () => {
  sessionStorage.removeItem(KEY);
  location.reload();
};
// Back would otherwise bring a page out of the browser's cache as it was before signing out.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

export function askForToken() {
  asking ??= new Promise((resolve) => {
    const input = element("input", { type: "password", required: true, autocomplete: "off", pattern: "[ -~]+" });
    const dialog = element(
      "dialog",
      { id: "token", ariaLabel: "Token", oncancel: (event) => event.preventDefault() },
      element(
        "form",
        { method: "dialog" },
        element("p", {}, token() ? "That token was refused. Try again." : "This server needs its UPTDNET_TOKEN."),
        element("label", {}, "Token ", input),
        element("button", {}, "Continue"),
      ),
    );
    dialog.onclose = () => {
      keepToken(input.value);
      dialog.remove();
      asking = null;
      resolve();
    };
    document.body.append(dialog);
    dialog.showModal();
  });
  return asking;
}
