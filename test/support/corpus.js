// Plays the cases of fixtures/cells.json against a session backend. Each case records what Codex's
// own hosts did: the outcomes of its steps, the tool calls, and the notifications.
import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

export const CASES = JSON.parse(
  readFileSync(new URL("../fixtures/cells.json", import.meta.url), "utf8"),
);

const naturalOrder = new Intl.Collator("en", { numeric: true }).compare;

function shorten(text) {
  const ends = [text.slice(0, 40), text.slice(-40)];
  return text.length > 4000 ? ends.join(`<${text.length} code units in all>`) : text;
}

function recordItem({ type, text, url, detail }) {
  if (type === "text") return shorten(text);
  return type === "image" ? { image: url, detail } : { audio: url };
}

function recordOutcome({ state, category, output, error }) {
  if (state === "missing") {
    return { state: "completed", missing: true, output: [], error: "exec cell <id> not found" };
  }
  const recorded = { state: "completed", output: output.map(recordItem) };
  if (state === "yielded") return { ...recorded, state };
  if (category === "cancelled") return { ...recorded, state: "terminated" };
  return error === undefined ? recorded : { ...recorded, error: shorten(error) };
}

class Playback {
  outcomes = [];
  calls = new Map();
  notifications = [];
  #cellIds = [];
  #unclosed = new Set();
  #released = new Set();
  #changes = new EventEmitter().setMaxListeners(0);

  constructor(backend, tools) {
    this.backend = backend;
    this.tools = tools;
  }

  async play(step) {
    const yieldMs = step.yieldMs ?? 5000;
    const idOf = (cell) => (typeof cell === "string" ? cell : this.#cellIds[cell - 1]);
    if ("execute" in step) await this.#record(this.#execute(step, yieldMs));
    else if ("wait" in step) await this.#record(this.backend.wait(idOf(step.wait), { yieldMs }));
    else if ("terminate" in step) await this.#record(this.backend.terminate(idOf(step.terminate)));
    else if ("release" in step) this.#change(() => this.#released.add(step.release));
    else if ("untilCalls" in step) await this.#until(() => this.calls.size >= step.untilCalls);
    else if ("sleepMs" in step) await sleep(step.sleepMs);
    else await this.#until(() => this.notifications.length >= step.untilNotifications);
  }

  async #record(pending) {
    const outcome = await pending;
    this.outcomes.push(recordOutcome(outcome));
    if (outcome.state === "ended") await this.#until(() => !this.#unclosed.has(outcome.cellId));
  }

  #execute(step, yieldMs) {
    const cell = this.#cellIds.length + 1;
    const tools = (step.tools ?? this.tools).map((script) => ({
      name: script.name,
      description: script.description ?? "",
      signature: script.signature,
      kind: script.kind ?? "function",
      wireName: { name: script.wireName ?? script.name, namespace: script.namespace },
      script,
    }));
    const request = { text: [step.execute].flat().join("\n"), tools, yieldMs };
    return this.backend.execute(request, {
      started: (id) => this.#unclosed.add((this.#cellIds[cell - 1] = id)),
      callTool: (call) => void this.#answer(cell, call),
      cancelTool: (call) => this.calls.set(call, `${this.calls.get(call)} (cancelled)`),
      notify: (text) => this.#change(() => this.notifications.push(`call-${cell} ${text}`)),
      closed: () => this.#change(() => this.#unclosed.delete(this.#cellIds[cell - 1])),
    });
  }

  async #answer(cell, call) {
    const { script, kind, wireName } = call.tool;
    const input = call.inputJson ?? "null";
    const name = [wireName.namespace, wireName.name].filter(Boolean).join("/");
    const earlier = [...this.calls.keys()].filter(({ tool }) => tool.script === script).length;
    this.#change(() =>
      this.calls.set(call, `cell ${cell} tool-${call.id} ${kind} ${name} ${input}`),
    );

    const reply = script.sequence?.[earlier] ?? script.sequence?.at(-1) ?? script;
    if (reply.never) return;
    if (reply.hold) await this.#until(() => this.#released.has(script.name));
    if (reply.delayMs) await sleep(reply.delayMs);
    if ("fail" in reply) call.reject(reply.fail);
    else call.resolve(reply.resultJson ?? JSON.stringify(reply.result) ?? input, script.mcpResult);
  }

  #change(action) {
    action();
    this.#changes.emit("change");
  }

  async #until(isTrue) {
    while (!isTrue()) await once(this.#changes, "change");
  }
}

/** Asserts that the backend does what Codex 0.177.3 did, to the letter of every stack. */
export async function assertConforms(backend, { tools = [], steps, ignore = [], expect }) {
  const playback = new Playback(backend, tools);
  for (const step of steps) await playback.play(step);
  const expected = expect.find(({ hosts }) => hosts.includes("0.177.3"));
  assert.deepEqual(playback.outcomes, expected.outcomes);
  const lines = { calls: [...playback.calls.values()], notifications: playback.notifications };
  for (const [part, seen] of Object.entries(lines)) {
    if (!ignore.includes(part)) assert.deepEqual(seen.toSorted(naturalOrder), expected[part] ?? []);
  }
}
