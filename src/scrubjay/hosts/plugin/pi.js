import { Client, textOf } from "./client.js";
import { throughPiModel } from "./lend.js";

const SHELLS = ["bash", "powershell"];

/** @typedef {import("@earendil-works/pi-coding-agent").ExtensionContext} Context */

/** @param {import("@earendil-works/pi-coding-agent").ExtensionAPI} pi */
export default function scrubjay(pi) {
  // Anything printed would garble Pi's screen. `scrubjay doctor` shows the last failure.
  const client = new Client("pi", () => {});
  let wake = Promise.resolve("");

  /** @param {Context} context */
  const about = ({ sessionManager, cwd }) => ({
    session_id: sessionManager.getSessionId(),
    transcript_path: sessionManager.getSessionFile(),
    cwd,
  });
  /** @param {Context} context */
  const lend = ({ model, modelRegistry }) => {
    if (model) client.lend(throughPiModel((asked) => modelRegistry.complete(model, asked)));
  };

  pi.on("session_start", (_, context) => {
    wake = client.event("SessionStart", about(context));
    lend(context);
  });
  pi.on("before_agent_start", async (event, context) => {
    const standing = await wake;
    const content = await client.event("UserPromptSubmit", {
      ...about(context),
      prompt: "prompt" in event ? event.prompt : "",
    });
    return {
      systemPrompt: standing ? `${event.systemPrompt}\n\n${standing}` : undefined,
      message: content ? { customType: "scrubjay", content, display: false } : undefined,
    };
  });
  pi.on("tool_result", async (event, context) => {
    const { toolName, input, content, structuredContent } = event;
    // What a script's own call returns goes to that script, and the model may never see it.
    if (!SHELLS.includes(toolName) || !event.isError || event.parentToolCallId) return;
    // A command that was aborted or refused has no exit code.
    if (!(/** @type {{exit_code?: number} | undefined} */ (structuredContent)?.exit_code)) return;
    const text = await client.failure(input.command, textOf(content), about(context));
    // Pi drops `structuredContent` unless it is returned with the new content.
    return text ? { content: [...content, { type: "text", text }], structuredContent } : undefined;
  });
  pi.on("agent_settled", async (_, context) => {
    await client.event("Stop", about(context));
    lend(context);
  });
  pi.on("session_before_compact", async (_, context) => void (await client.event("PreCompact", about(context))));
  pi.on("session_compact", (_, context) => {
    wake = client.event("SessionStart", { ...about(context), source: "compact" });
  });
  pi.on("session_shutdown", async (_, context) => {
    await client.event("SessionEnd", about(context));
    await client.settle();
  });
}
