// `as_settled` and `stream_settled`: promises in the order in which they settle.
import { NativePromise, table } from "../intrinsics.js";

type Settled = { index: unknown } & PromiseSettledResult<unknown>;

const NativeMap = Map;

export function asSettled(promises: Iterable<unknown>): AsyncGenerator<Settled> {
  const ready = table<Settled>();
  let subscribed = 0;
  let settled = 0;
  let wake: (() => void) | undefined;

  async function subscribe(index: unknown, promise: unknown): Promise<void> {
    subscribed++;
    let entry: Settled;
    try {
      entry = { index, status: "fulfilled", value: await promise };
    } catch (reason) {
      entry = { index, status: "rejected", reason };
    }
    ready[settled++] = entry;
    wake?.();
  }

  async function* drain(): AsyncGenerator<Settled> {
    for (let next = 0; next < subscribed; next++) {
      let entry;
      while (!(entry = ready[next])) await new NativePromise<void>((resolve) => (wake = resolve));
      delete ready[next];
      yield entry;
    }
  }

  if (promises instanceof NativeMap) for (const [key, each] of promises) void subscribe(key, each);
  else for (const each of promises) void subscribe(subscribed, each);
  return drain();
}

export async function streamSettled(
  promises: Iterable<unknown>,
  callback: ((entry: Settled) => unknown) | undefined,
): Promise<void> {
  if (typeof callback !== "function") throw new TypeError("stream_settled requires a callback");
  for await (const entry of asSettled(promises)) await callback(entry);
}
