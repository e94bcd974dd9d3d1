// A Claude Code mod that only lends the model. Recall and capture are command hooks, which need no mod.

import { hook } from "./command.js";
import { CLOSING_MS, lender } from "./lend.js";

/** @type {ReturnType<typeof lender> | undefined} */
let lend;
/** @type {Promise<unknown>} */
let working = Promise.resolve();
let isInteractive = true;

/**
 * @param {any} $
 * @param {object} event
 */
async function tell($, event) {
  const { stdout } = await $.process.run(hook, { stdin: JSON.stringify(event) });
  return JSON.parse(stdout || "{}");
}

/**
 * @param {any} $
 * @param {import("./lend.js").Completion} completion
 */
async function complete($, { messages: [system, ...rest], tools }) {
  const prompt = rest.map(({ role, content, tool_call_id, tool_calls }) => {
    if (role === "tool")
      return { role: "user", content: [{ type: "tool_result", tool_use_id: tool_call_id, content }] };
    const made = tool_calls?.map(({ id, function: call }) => ({
      type: "tool_use",
      id,
      name: call.name,
      input: JSON.parse(call.arguments),
    }));
    return { role, content: made ?? [{ type: "text", text: content }] };
  });
  const reply = await $.model.complete({
    model: await $.session.model(),
    system: system.content,
    prompt,
    maxTokens: 8192,
    tools: tools.map(({ function: { name, description, parameters } }) => ({
      name,
      description,
      inputSchema: parameters,
    })),
  });
  if (!reply.isAnswered && reply.reason !== "empty-reply") throw new Error(`${reply.reason} ${reply.status ?? ""}`);
  /** @type {any[]} */
  const calls = (reply.content ?? []).filter((/** @type {any} */ block) => block.type === "tool_use");
  return {
    tool_calls: calls.map(({ id, name, input }) => ({ id, name, arguments: input })),
    tokens: reply.usage.input_tokens + reply.usage.output_tokens,
  };
}

/** @param {any} $ */
function work($) {
  lend ??= lender((operation, fields) => tell($, { hook_event_name: "Call", operation, fields }));
  const done = lend((completion) => complete($, completion)).then(
    (worked) => worked && tell($, { hook_event_name: "Idle" }),
  );
  working = Promise.allSettled([working, done]);
}

/** @param {(event: string, handler: ($: any, event: any, next: any) => unknown) => void} on */
export function register(on) {
  on("session.start", async ($, event, next) => {
    const started = await next(event);
    isInteractive = event.isInteractive;
    work($);
    return started;
  });
  on("turn.complete", async ($, event, next) => {
    work($);
    // `claude -p` ends with its turn, and lends nothing after that.
    if (!isInteractive) await Promise.race([working, $.clock.sleep(CLOSING_MS)]);
    return next(event);
  });
}
