import { FromWorker, MAX_ERROR_LENGTH } from "../../../ipc/messages.js";
import { parse, table, toText, toWellFormed } from "../intrinsics.js";
import type { Link } from "../link.js";
import type { Crossing } from "../values/crossing.js";

/** The store stays in the runtime, so a cell pays only for the keys that it reads. */
export function storeHelpers(link: Link, crossing: Crossing) {
  const known = table<string>();
  return {
    store: (keyArgument: unknown, value: unknown): void => {
      const key = readKey("store", keyArgument);
      if (value === undefined) {
        throw `Unable to store "${key}". Only plain serializable objects can be stored.`;
      }
      const json = crossing.asJson(value, "the stored value", "storeBytes");
      link.send(FromWorker.store, key.length, key + json, "storeBytes");
      known[key] = json;
    },
    load: (keyArgument: unknown): unknown => {
      const key = readKey("load", keyArgument);
      // No store holds such a key, and no message could. A program's own limit may be below its input.
      if (key.length > link.limits.storeBytes && key.length > MAX_ERROR_LENGTH) return undefined;
      const json = (known[key] ??= link.engine.ask(FromWorker.load, 0, key));
      return json === "" ? undefined : parse(json);
    },
  };
}

function readKey(helper: string, key: unknown): string {
  try {
    return toWellFormed(toText(key));
  } catch {
    throw `${helper} key must be a string`;
  }
}
