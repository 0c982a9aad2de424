// Without `validatorUrl: null`, Swagger UI may show the API's address to an outside validator.
SwaggerUIBundle({ url: "openapi.json", dom_id: "#docs", validatorUrl: null, tryItOutEnabled: true });
