// Lends a host's model. The daemon runs the tool loop; a plugin only has its model answer one completion at a time.

/**
 * @typedef {{id: string, function: {name: string, arguments: string}}} MadeCall
 * @typedef {{role: string, content: string | null, name?: string, tool_call_id?: string, tool_calls?: MadeCall[]}} Message
 * @typedef {{name: string, description: string, parameters: any}} Tool
 * @typedef {{id: string, messages: Message[], tools: {function: Tool}[]}} Completion
 * @typedef {{tool_calls: {id?: string, name: string, arguments: unknown}[], tokens?: number}} Reply
 * @typedef {(completion: Completion) => Promise<Reply>} Complete
 */

// How long a host that is closing waits for learning to finish. What is cut off is offered again later.
export const CLOSING_MS = 5000;

/**
 * Gives a function that works through the queue, once at a time, and says whether there was work.
 * @param {(operation: string, fields: object) => Promise<any>} call
 * @returns {(complete: Complete) => Promise<boolean>}
 */
export function lender(call) {
  let asked = 0;
  return async (complete) => {
    if (asked++) return false;
    let worked = false;
    try {
      // A turn that ended meanwhile may have queued more.
      for (let seen = 0; seen < asked;) {
        seen = asked;
        let { completion } = await call("completion_take", {});
        while (completion) {
          const reply = await complete(completion).catch((error) => ({ error: String(error?.message ?? error) }));
          ({ completion } = await call("completion_reply", { id: completion.id, ...reply }));
          worked = true;
        }
      }
    } finally {
      asked = 0;
    }
    return worked;
  };
}

/**
 * For the model library that Pi and OpenClaw share. It wants its own replies back as they were, signatures and all.
 * @param {(context: any) => Promise<any>} send
 * @returns {Complete}
 */
export function throughPiModel(send) {
  /** @type {any[]} */
  const replies = [];
  return async ({ messages: [system, ...rest], tools }) => {
    replies.length = rest.filter(({ role }) => role === "assistant").length;
    const earlier = [...replies];
    const messages = rest.map(({ role, content, name, tool_call_id }) => {
      const common = { content: [{ type: "text", text: content }], timestamp: Date.now() };
      if (role === "tool")
        return { role: "toolResult", toolCallId: tool_call_id, toolName: name, isError: false, ...common };
      return role === "assistant" ? earlier.shift() : { role, ...common };
    });
    const reply = await send({ systemPrompt: system.content, messages, tools: tools.map((tool) => tool.function) });
    if (!["stop", "toolUse"].includes(reply.stopReason)) throw new Error(reply.errorMessage ?? reply.stopReason);
    replies.push(reply);
    /** @type {any[]} */
    const calls = reply.content.filter((/** @type {any} */ block) => block.type === "toolCall");
    return {
      tool_calls: calls.map(({ id, name, arguments: given }) => ({ id, name, arguments: given })),
      tokens: reply.usage?.totalTokens,
    };
  };
}
