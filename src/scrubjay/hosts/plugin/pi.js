import { Client } from "./client.js";
import { throughPiModel } from "./lend.js";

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
