import { processWarning } from "../plumbing/terminal.js";

export type Warn = (text: string) => void;

/** Node prints a process warning on stderr. Each is given once, since a server repeats its faults. */
export function warnerFor(subject: string): Warn {
  const given = new Set<string>();
  return (text) => {
    if (!given.has(text)) processWarning(`${subject}: ${text}`);
    given.add(text);
  };
}
