// All that runs in a thread of threads.ts.
import { parentPort } from "node:worker_threads";
import { messageOf } from "../contract/errors.js";
import { type Checker, compileSchema } from "./engine.js";
import type { CheckReply, CheckRequest } from "./threads.js";

const MOST_KEPT = 64;
const checkers = new Map<string, Checker>();

async function answer({
  schemaJson,
  json,
  purpose,
}: CheckRequest): Promise<CheckReply | undefined> {
  try {
    const key = purpose + schemaJson;
    if (checkers.size >= MOST_KEPT) checkers.clear();
    const check = checkers.get(key) ?? (await compileSchema(JSON.parse(schemaJson), purpose));
    checkers.set(key, check);
    return check(JSON.parse(json));
  } catch (error) {
    return { schemaFault: messageOf(error) };
  }
}

parentPort?.on("message", (request: CheckRequest) => {
  // oxlint-disable-next-line unicorn/require-post-message-target-origin -- it is no window
  void answer(request).then((reply) => parentPort?.postMessage(reply));
});
