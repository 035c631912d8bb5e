// The library beside engines with no process boundary. It is measured in a child, because
// isolated-vm needs a Node flag that the other sections should run without.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { WORKLOADS } from "../workloads.js";

export function library(bench) {
  const names = bench.select(WORKLOADS.filter(({ sessions }) => !sessions)).map(({ name }) => name);
  if (names.length === 0) return [];
  const script = join(import.meta.dirname, "library-child.js");
  const args = ["--no-node-snapshot", script, JSON.stringify({ names, samples: bench.samples })];
  return JSON.parse(execFileSync(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"] }));
}
