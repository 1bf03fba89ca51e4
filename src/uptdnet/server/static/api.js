// Calls to the server. Proxies log a query, so whatever tells of a person or their stops goes by `post`.
import { askForToken, token } from "./token.js";

const PATIENCE_MS = 20_000;

// The server has read the request, and says why it has no answer.
export class Refusal extends Error {}

function silence() {
  throw new Error("The server does not answer.");
}

async function call(path, options) {
  for (;;) {
    const headers = { "content-type": "application/json", ...(token() && { authorization: `Bearer ${token()}` }) };
    const response = await fetch(path, { ...options, headers, signal: AbortSignal.timeout(PATIENCE_MS) }).catch(
      silence,
    );
    if (response.ok) return response.json().catch(silence);
    if (response.status !== 401) {
      const { error = `The server answered ${response.status}.` } = await response.json().catch(() => ({}));
      throw response.status === 422 ? new Refusal(error) : new Error(error);
    }
    await askForToken();
  }
}

export const get = (path, query) => call(query ? `${path}?${new URLSearchParams(query)}` : path);

export const post = (path, body) => call(path, { method: "POST", body: JSON.stringify(body) });
