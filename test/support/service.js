// A listening host, as its operator sees it.
import assert from "node:assert/strict";
import { once } from "node:events";
import * as http from "node:http";
import * as https from "node:https";
import { text } from "node:stream/consumers";
import { startCli, until } from "./processes.js";

export const TOKEN = "a-token-of-sufficient-length";

/** `options` are those of `https.get`, for every `get`. */
export async function startService(args, options) {
  const { child, printed, done } = startCli(args);
  await until(() => printed.stdout.endsWith("\n") || child.exitCode !== null);
  assert.equal(child.exitCode, null, printed.stderr);
  const url = printed.stdout.trim().replace("0.0.0.0", "127.0.0.1");
  async function get(path, more) {
    const place = url.replace(/^ws/, "http") + path;
    const request = (place.startsWith("https") ? https : http).get(place, { ...options, ...more });
    const [response] = await once(request, "response");
    return { status: response.statusCode, body: await text(response) };
  }
  return {
    url,
    port: Number(new URL(url).port),
    child,
    printed,
    done,
    get,
    readiness: async () => (await get("/readyz")).status,
    async [Symbol.asyncDispose]() {
      child.kill("SIGKILL");
      await done;
    },
  };
}

/** A tool `hold` whose calls wait until they are released. */
export function holding() {
  const waiting = [];
  return {
    tools: { hold: () => new Promise((release) => waiting.push(release)) },
    calls: (count) => until(() => waiting.length >= count),
    release: (value) => waiting.splice(0).forEach((release) => release(value)),
  };
}
