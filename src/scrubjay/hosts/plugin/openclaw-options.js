// The plugin's options and its tool's arguments. A bad value is refused, never dropped from a filter.

import { readFileSync } from "node:fs";

/** @param {string} name */
export const beside = (name) => readFileSync(new URL(name, import.meta.url), "utf8");

const OPTIONS = JSON.parse(beside("openclaw.plugin.json")).configSchema;
const DEFAULTS = {
  scope: "",
  trust_scopes: /** @type {string[]} */ ([]),
  default_sensitivity: "low",
  max_read_sensitivity: "low",
  auto_context: true,
  auto_capture: true,
  context_limit: 5,
  min_salience: 0.3,
  context_types: ["entity", "episodic", "semantic", "competence"],
};

export const SEARCH = {
  type: "object",
  required: ["query"],
  properties: {
    query: { type: "string", description: "A question or keywords." },
    limit: { ...OPTIONS.properties.context_limit, description: "How many records. Default: 10." },
    min_salience: OPTIONS.properties.min_salience,
    memory_types: { ...OPTIONS.properties.context_types, description: "Only these types." },
  },
};

/**
 * @param {any} schema
 * @param {any} value
 * @returns {boolean}
 */
function fits(schema, value) {
  if (schema.type === "array") {
    return (
      Array.isArray(value) && value.length >= (schema.minItems ?? 0) && value.every((item) => fits(schema.items, item))
    );
  }
  if (schema.minimum !== undefined) {
    return (
      (schema.type === "integer" ? Number.isInteger : Number.isFinite)(value) &&
      value >= schema.minimum &&
      value <= schema.maximum
    );
  }
  return schema.enum ? schema.enum.includes(value) : typeof value === schema.type;
}

/**
 * @param {any} schema
 * @param {Record<string, unknown>} given
 */
export function validate(schema, given) {
  for (const name of new Set([...(schema.required ?? []), ...Object.keys(given)])) {
    if (!Object.hasOwn(schema.properties, name)) throw new Error(`scrubjay: there is no option ${name}.`);
    const { description, ...rule } = schema.properties[name];
    if (!fits(rule, given[name])) throw new Error(`scrubjay: ${name} must fit ${JSON.stringify(rule)}.`);
  }
}

/** @param {Record<string, any>} given */
export function readOptions(given = {}) {
  validate(OPTIONS, given);
  /** @type {typeof DEFAULTS & import("./client.js").Address} */
  const options = { ...DEFAULTS, ...given };
  const secured = options.tls || options.tls_ca_cert_path;
  if (!options.endpoint && (secured || options.api_key)) throw new Error("scrubjay: api_key and tls need an endpoint.");
  if (secured && /^http:/i.test(options.endpoint ?? ""))
    throw new Error("scrubjay: with tls, endpoint cannot be http://.");
  const trusted = options.trust_scopes.filter((scope) => scope.trim());
  return { ...options, trust_scopes: trusted.length ? trusted : [options.scope].filter((scope) => scope.trim()) };
}
