// Codex's exec-server protocol, served from a target: one JSON message a line.
import { basename } from "node:path";
import type { Readable, Writable } from "node:stream";
import * as v from "valibot";
import { whenDrained } from "../plumbing/back-pressure.js";
import { LineBuffer } from "../plumbing/lines.js";
import { MAX_FILE_BYTES } from "../target/files.js";
import type { Target } from "../target/target.js";
import { fileMethods } from "./file-methods.js";
import type { PathMap } from "./paths.js";
import { policyReader } from "./policy.js";
import { Processes } from "./processes.js";
import { type Method, method, RequestError, toWireError } from "./request.js";

/** Room for the largest file in base64. */
const MAX_MESSAGE_BYTES = 1.5 * MAX_FILE_BYTES;
const UNKNOWN_ID = -1;

const Message = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    id: v.optional(v.union([v.number(), v.string()])),
    method: v.string(),
    params: v.optional(v.unknown()),
  }),
);

/** Serves one client until its input ends, and then kills its processes. */
export async function serveExec(target: Target, paths: PathMap, input: Readable, output: Writable) {
  function send(message: object): Promise<void> | undefined {
    if (output.writable) output.write(`${JSON.stringify(message)}\n`);
    return whenDrained(output);
  }

  const { shell, temporaryDirectory } = target.facts;
  const readPolicy = policyReader(paths, temporaryDirectory);
  const processes = new Processes(target, paths, readPolicy, (name, params) =>
    send({ method: name, params }),
  );
  const methods = new Map<string, Method>(
    Object.entries({
      // With no capabilities, Codex uses only the methods that both releases have.
      "environment/info": () => ({
        shell: { name: basename(shell), path: shell },
        cwd: paths.toUri(paths.remote),
      }),
      "environment/status": () => ({ status: "ready" }),
      ...processes.methods,
      ...fileMethods(target, paths, readPolicy),
    }),
  );

  let state: "new" | "greeted" | "ready" = "new";
  const initialize = method(v.object({ resumeSessionId: v.nullish(v.string()) }), (params) => {
    if (state !== "new") throw new RequestError("refused", "initialize may be sent only once");
    if (params.resumeSessionId) throw new RequestError("refused", "unknown session id");
    state = "greeted";
    return { sessionId: crypto.randomUUID() };
  });

  async function call(name: string, params: unknown): Promise<object> {
    if (name === "initialize") return initialize(params);
    const handle = methods.get(name);
    if (!handle) throw new RequestError("unknownMethod", `unknown method ${name}`);
    if (state !== "ready") {
      throw new RequestError("refused", "send initialize and initialized first");
    }
    return handle(params);
  }

  function receive(line: string | null): void {
    const parsed = v.safeParse(Message, line);
    if (!parsed.success) {
      const cause =
        line === null ? `is longer than ${MAX_MESSAGE_BYTES} bytes` : "is not a request";
      return void send({
        id: UNKNOWN_ID,
        error: toWireError(new RequestError("refused", `the message ${cause}`)),
      });
    }
    const { id, method: name, params } = parsed.output;
    if (name === "initialized" && state === "greeted") state = "ready";
    if (id === undefined) return;
    void call(name, params).then(
      (result) => send({ id, result }),
      (error: unknown) => send({ id, error: toWireError(error) }),
    );
  }

  const lines = new LineBuffer(MAX_MESSAGE_BYTES, () => null);
  try {
    for await (const chunk of input) {
      for (const line of lines.push(chunk)) {
        if (line?.trim() !== "") receive(line);
        await whenDrained(output);
      }
    }
  } finally {
    await processes.killAll();
  }
}
