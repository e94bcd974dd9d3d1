// Stands in for OpenClaw: loads the plugin with some options, makes some calls, and prints what came of each.
import { readFileSync } from "node:fs";
import plugin from "../../src/scrubjay/hosts/plugin/openclaw.js";

const { options, calls, config } = JSON.parse(readFileSync(0, "utf8"));
const handlers = {};
const results = [];
const warnings = [];
const api = {
  pluginConfig: options,
  config,
  logger: { warn: (warning) => warnings.push(warning) },
  on: (name, handler) => (handlers[name] = handler),
  registerMemoryCapability() {},
  registerAgentToolResultMiddleware: (handler) => (handlers.tool_result = handler),
  registerTool: (make) => (handlers.search = (given, context) => make({ senderIsOwner: true, ...context })?.execute("id", given)),
  registerCommand: ({ handler }) => (handlers.status = handler),
};
try {
  plugin.register(api);
  for (const [name, event, context] of calls) {
    const result = Promise.resolve(handlers[name]?.(event, { sessionId: "s", ...context }));
    results.push((await result.catch((error) => error.message)) ?? null);
  }
} catch (error) {
  results.push(error.message);
}
console.log(JSON.stringify({ results, warnings }));
