import { join } from "node:path";

/** By the text of two absolute paths. A directory is within itself. */
export function isWithin(directory: string, path: string): boolean {
  return join(path, "/").startsWith(join(directory, "/"));
}
