// Swagger UI would otherwise send the description to a validator on the internet.
SwaggerUIBundle({
  url: new URL("openapi.json", location.href).href,
  dom_id: "#api",
  validatorUrl: null,
  // A box may be cached for a minute, which would hide what the last example changed.
  requestInterceptor: (/** @type {object} */ request) => Object.assign(request, { cache: "no-store" }),
});
