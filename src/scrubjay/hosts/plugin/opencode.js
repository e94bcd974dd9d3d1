import { Client } from "./client.js";

const ANSWER = "Answer with your next tool calls, under `calls`. Give an empty list when nothing is left to do.";

/** @type {import("@opencode-ai/plugin").Plugin} */
export const Scrubjay = async ({ client: host, directory }) => {
  const client = new Client("opencode", (message) => {
    host.app.log({ body: { service: "scrubjay", level: "warn", message } }).catch(() => {});
  });
  /**
   * The conversations with a person. Child sessions, a subagent's or our own, are not among them.
   * @type {Map<string, {wake: Promise<string>, model?: {providerID: string, modelID: string}}>}
   */
  const sessions = new Map();
  /** @param {string} id */
  const about = (id) => ({ session_id: id, cwd: directory });

  /**
   * opencode runs every tool that its model calls, save the one for structured output. So that one carries the calls.
   * @param {string} parentID
   * @returns {import("./lend.js").Complete}
   */
  const inChildOf =
    (parentID) =>
    async ({ messages: [system, task, ...rest], tools }) => {
      const { data: child } = await host.session.create({ body: { parentID, title: "scrubjay" }, throwOnError: true });
      const anyOf = tools.map(({ function: { name, description, parameters } }) => ({
        type: "object",
        description,
        properties: { name: { type: "string", enum: [name] }, arguments: parameters },
        required: ["name", "arguments"],
      }));
      const schema = {
        type: "object",
        properties: { calls: { type: "array", items: { anyOf } } },
        required: ["calls"],
      };
      const soFar = rest.length
        ? ["Your calls so far, and their results:", ...rest.map((message) => JSON.stringify(message))]
        : [];
      const body = {
        model: sessions.get(parentID)?.model,
        system: `${system.content}\n${ANSWER}`,
        tools: { "*": false, StructuredOutput: true },
        format: { type: "json_schema", schema },
        parts: [{ type: /** @type {const} */ ("text"), text: [task.content, ...soFar].join("\n") }],
      };
      try {
        const { data } = await host.session.prompt({ path: { id: child.id }, body, throwOnError: true });
        const { structured, error, tokens } = /** @type {typeof data.info & {structured?: {calls: any[]}}} */ (
          data.info
        );
        if (!structured) throw new Error(error?.name ?? "The model gave no structured reply.");
        return { tool_calls: structured.calls, tokens: tokens.input + tokens.output };
      } finally {
        await host.session.delete({ path: { id: child.id } });
      }
    };

  return {
    "chat.message": async ({ sessionID }, { message, parts }) => {
      if (!sessions.has(sessionID)) {
        const found = await client.quietly(host.session.get({ path: { id: sessionID } }));
        if (!found?.data || found.data.parentID) return;
        sessions.set(sessionID, { wake: client.event("SessionStart", about(sessionID)), model: message.model });
        client.lend(inChildOf(sessionID));
      }
      const wake = (await sessions.get(sessionID)?.wake) ?? "";
      sessions.set(sessionID, { wake: Promise.resolve(wake), model: message.model });
      const prompt = parts.map((part) => (part.type === "text" && !part.synthetic ? part.text : "")).join("\n");
      const text = await client.event("UserPromptSubmit", { ...about(sessionID), prompt });
      // Parts are kept in the order of their ids.
      const id = `${parts.at(-1)?.id ?? `prt_${message.id}`}z`;
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    },
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      const wake = await sessions.get(sessionID ?? "")?.wake;
      if (wake) system.push(wake);
    },
    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      // An aborted command has no exit code. A subagent asks under its own session's id.
      if (tool !== "bash" || !result?.metadata?.exit) return;
      const fix = await client.failure(args?.command, result.output, about(sessionID));
      if (fix) result.output += `\n\n${fix}`;
    },
    "experimental.session.compacting": async ({ sessionID }) => {
      if (sessions.has(sessionID)) await client.event("PreCompact", about(sessionID));
    },
    event: async ({ event }) => {
      if (event.type !== "session.idle" && event.type !== "session.compacted") return;
      const id = event.properties.sessionID;
      const session = sessions.get(id);
      if (session && event.type === "session.compacted") {
        session.wake = client.event("SessionStart", { ...about(id), source: "compact" });
      } else if (session) {
        client.quietly(client.event("Stop", about(id)).then(() => client.lend(inChildOf(id))));
      }
    },
    // opencode does not wait for `event`, but it does for this.
    dispose: async () => {
      await client.settle();
      await Promise.all([...sessions.keys()].map((id) => client.event("SessionEnd", about(id))));
    },
  };
};
