import { get, token } from "./api.js";

const spec = await get("openapi.json");
const ui = SwaggerUIBundle({
  dom_id: "#docs",
  spec: { ...spec, servers: [{ url: new URL(".", location).href.slice(0, -1) }] },
  tryItOutEnabled: true,
  validatorUrl: null,
  onComplete: () => token() && ui.preauthorizeApiKey("token", token()),
});
