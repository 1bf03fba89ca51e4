import { get } from "./api.js";
import { keepToken, signOut, token } from "./token.js";

const alongside = (effect) => (action) => (payload) => {
  effect(payload);
  return action(payload);
};

// Swagger UI's Authorize and Logout act on the token that the map uses too.
const sharedToken = () => ({
  statePlugins: {
    auth: {
      wrapActions: { authorize: alongside((given) => keepToken(given.token.value ?? "")), logout: alongside(signOut) },
    },
  },
});

const spec = await get("openapi.json");
const ui = SwaggerUIBundle({
  dom_id: "#docs",
  spec: { ...spec, servers: [{ url: new URL(".", location).href.slice(0, -1) }] },
  plugins: [sharedToken],
  tryItOutEnabled: true,
  defaultModelExpandDepth: 4,
  validatorUrl: null,
  onComplete: () => token() && ui.preauthorizeApiKey("token", token()),
});
