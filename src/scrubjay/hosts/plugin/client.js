// Reaches scrubjay through its `hook` command, which finds the daemon and holds the token, or else over HTTP.

import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { hook } from "./command.js";
import { CLOSING_MS, lender } from "./lend.js";

/** @typedef {{endpoint?: string, api_key?: string, tls?: boolean, tls_ca_cert_path?: string, timeout_ms?: number}} Address */

const ANSWER_BYTES = 64 << 20;
/** @type {Record<string, string>} */
const ROUTES = { completion_take: "completions/take", completion_reply: "completions/reply" };

/**
 * The text of a tool's result, in Pi and OpenClaw.
 * @param {{type: string, text?: string}[]} content
 */
export const textOf = (content) => content.flatMap(({ text }) => text ?? []).join("\n");

/** This machine's zone, as `-08:00[America/Los_Angeles]`. The offset serves where the daemon does not know the name. */
function timeZone() {
  const offset = new Date().toTimeString().replace(/.*GMT(...)(..).*/, "$1:$2");
  return `${offset}[${Intl.DateTimeFormat().resolvedOptions().timeZone ?? ""}]`;
}

export class Client {
  /**
   * @param {string} host
   * @param {(problem: string) => void} warn
   * @param {Address} address
   */
  constructor(host, warn, address = {}) {
    this.command = hook ?? ["scrubjay", "hook", host];
    this.warn = warn;
    this.address = address;
    /** @type {Set<Promise<unknown>>} */
    this.pending = new Set();
    this.lender = lender((operation, fields) => this.call(operation, fields));
  }

  /**
   * Tells of an event, and gives the text to add to the prompt. It never fails.
   * @param {"SessionStart" | "UserPromptSubmit" | "PostToolUseFailure" | "Stop" | "PreCompact" | "SessionEnd" | "Idle"} name
   * @param {object} fields
   * @returns {Promise<string>}
   */
  async event(name, fields = {}) {
    const answer = await this.quietly(this.run({ hook_event_name: name, ...fields }));
    return answer?.hookSpecificOutput?.additionalContext ?? "";
  }

  /**
   * Tells of a failed shell command, and gives the text to add to its output. It never fails.
   * @param {unknown} command
   * @param {string} output
   * @param {object} fields
   */
  failure(command, output, fields) {
    return this.event("PostToolUseFailure", { ...fields, tool_name: "Bash", tool_input: { command }, error: output });
  }

  /**
   * @param {string} operation
   * @param {object} fields
   * @returns {Promise<any>}
   */
  async call(operation, fields = {}) {
    // A host's project is never a short name for another.
    if ("project" in fields || "projects" in fields) fields = { ...fields, new_project: true };
    const answer = await (this.address.endpoint
      ? this.post(ROUTES[operation] ?? operation.replaceAll("_", "-"), fields)
      : this.run({ hook_event_name: "Call", operation, fields }));
    if (!answer || answer.detail) throw new Error(answer?.detail?.message ?? "scrubjay gave no answer.");
    return answer;
  }

  /**
   * Runs the waiting work on the host's model, in the background.
   * @param {import("./lend.js").Complete} complete
   */
  lend(complete) {
    this.quietly(this.lender(complete).then((worked) => (worked && !this.address.endpoint ? this.event("Idle") : "")));
  }

  /**
   * Memory must never fail a turn.
   * @template T
   * @param {Promise<T>} work
   * @returns {Promise<T | undefined>}
   */
  quietly(work) {
    const settled = work.catch((error) => void this.warn(`scrubjay: ${error.message}`));
    this.pending.add(settled);
    return settled.finally(() => this.pending.delete(settled));
  }

  async settle() {
    const timer = new AbortController();
    const drained = async () => {
      while (this.pending.size) await Promise.all(this.pending);
    };
    await Promise.race([drained(), sleep(CLOSING_MS, null, { signal: timer.signal }).catch(() => {})]);
    timer.abort();
  }

  /**
   * @param {object} event
   * @returns {Promise<any>}
   */
  async run(event) {
    const [program, ...words] = this.command;
    const options = { timeout: this.address.timeout_ms ?? 10_000, maxBuffer: ANSWER_BYTES, windowsHide: true };
    /** @type {string} */
    const output = await new Promise((resolve, reject) => {
      const child = execFile(program, words, options, (error, stdout, stderr) => {
        const said = stderr.trim().replace(/^scrubjay: /, "");
        if (error || (said && !stdout)) reject(new Error(said || error?.message));
        else resolve(stdout);
      });
      child.stdin?.on("error", () => {}).end(JSON.stringify(event));
    });
    return output ? JSON.parse(output) : undefined;
  }

  /**
   * @param {string} route
   * @param {object} fields
   * @returns {Promise<any>}
   */
  async post(route, fields) {
    const { endpoint = "", api_key, tls, tls_ca_cert_path, timeout_ms = 10_000 } = this.address;
    const base = endpoint.includes("://") ? endpoint : `${tls || tls_ca_cert_path ? "https" : "http"}://${endpoint}`;
    const url = new URL(`${base.replace(/\/$/, "")}/v1/${route}`);
    const options = {
      method: "POST",
      headers: {
        authorization: `Bearer ${api_key ?? ""}`,
        "content-type": "application/json",
        "scrubjay-timezone": timeZone(),
      },
      ca: tls_ca_cert_path ? readFileSync(tls_ca_cert_path) : undefined,
      signal: AbortSignal.timeout(timeout_ms),
    };
    // Half of a surrogate pair is not valid in UTF-8, and the daemon would refuse the whole turn.
    const body = JSON.stringify(fields, (_, value) => (typeof value === "string" ? value.toWellFormed() : value));
    /** @type {import("node:http").IncomingMessage} */
    const response = await new Promise((resolve, reject) => {
      (url.protocol === "https:" ? https : http).request(url, options, resolve).on("error", reject).end(body);
    });
    return JSON.parse(Buffer.concat(await response.toArray()).toString());
  }
}
