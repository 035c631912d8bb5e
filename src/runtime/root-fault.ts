import { fstatSync } from "node:fs";
import { stat } from "node:fs/promises";
import type { Root } from "../seal/root.js";

/** A root is opened once, so files that are put at its path later may never be seen. */
export async function findRootFault(root: Root, path: string): Promise<string | undefined> {
  try {
    const named = await stat(path, { bigint: true });
    const opened = fstatSync(root.descriptor, { bigint: true });
    if (named.dev === opened.dev && named.ino === opened.ino) return undefined;
    return "the root was replaced; restart the host to serve the new directory";
  } catch (error) {
    const code = error instanceof Error && "code" in error ? String(error.code) : "unknown";
    return code === "ENOENT"
      ? "the root was deleted or moved; restore it and restart the host"
      : `the root cannot be looked up (${code})`;
  }
}
