// Calls to the server. Where it wants a token, this asks for it and keeps it for the life of the tab.
import { element } from "./dom.js";

const KEY = "uptdnet-token";
let asking = null;

export const token = () => sessionStorage.getItem(KEY);

function askForToken() {
  asking ??= new Promise((resolve) => {
    const input = element("input", { type: "password", required: true, autocomplete: "off", pattern: "[ -~]+" });
    const dialog = element(
      "dialog",
      { ariaLabel: "Token", oncancel: (event) => event.preventDefault() },
      element(
        "form",
        { method: "dialog" },
        element("p", {}, token() ? "That token was refused. Try again." : "This server needs its UPTDNET_TOKEN."),
        element("label", {}, "Token ", input),
        element("button", {}, "Continue"),
      ),
    );
    dialog.onclose = () => {
      sessionStorage.setItem(KEY, input.value.trim());
      dialog.remove();
      asking = null;
      resolve();
    };
    document.body.append(dialog);
    dialog.showModal();
  });
  return asking;
}

async function call(path, options) {
  for (;;) {
    const headers = { "content-type": "application/json", ...(token() && { authorization: `Bearer ${token()}` }) };
    const response = await fetch(path, { ...options, headers }).catch(() => {
      throw new Error("The server does not answer. Is it still running?");
    });
    if (response.ok) return response.json();
    if (response.status !== 401) {
      const refusal = await response.json().catch(() => ({}));
      throw new Error(refusal.error ?? `The server answered ${response.status}.`);
    }
    await askForToken();
  }
}

export const get = (path, query) => call(query ? `${path}?${new URLSearchParams(query)}` : path);

export const post = (path, body) => call(path, { method: "POST", body: JSON.stringify(body) });
