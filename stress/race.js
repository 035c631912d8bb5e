// Races one attack, made by a second process, against a loader, and judges every round.
import { spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { isDeepStrictEqual } from "node:util";
import { createRuntime } from "sealrun";
import { compile } from "./compile.js";
import { layOut } from "./targets.js";

export const ATTACKS = [
  "replace",
  "exchange",
  "truncate",
  "grow",
  "rewrite",
  "shared-mapping",
  "chmod",
  "add-link",
  "symlink-outer",
  "symlink-inner",
  "symlink-file",
  "move-out",
];

/** The refusals that a changing file can earn. */
export const REFUSALS = [
  "path_refused",
  "policy_refused",
  "identity_mismatch",
  "size_mismatch",
  "source_changed",
  "digest_mismatch",
];

const IN_FLIGHT = 16;
const MOST_OVERTIME_MS = 10_000;

const openRuntime = (root) =>
  createRuntime({ root, policy: { allowPortable: true }, limits: { workers: 1 } });

/**
 * Returns how many rounds ran the pinned bytes, were refused (by category) or broke the promise,
 * and `failure`, which says why the race does not pass. `target` is one of `TARGETS`, and
 * `openLoader` stands in for the runtime.
 */
export async function race(attack, options) {
  const { dir, rounds, onRound, target = "source", openLoader = openRuntime } = options;
  using arena = fs.mkdtempDisposableSync(join(dir, "sealrun-stress-"));
  const { root, references, fileCount, ofPinnedRun } = await layOut(arena.path, target);

  await using loader = openLoader(root);
  await using attacker = await startAttacker([attack, target], arena.path);
  const tally = { attack, target, rounds: 0, ran: 0, refused: {}, broken: 0, failure: undefined };
  const hasBoth = () => tally.ran > 0 && Object.keys(tally.refused).length > 0;

  async function playWhile(isWanted) {
    const lane = async () => {
      while (isWanted() && attacker.isRunning()) {
        const reference = references[tally.rounds++ % references.length];
        judge(await loader.run(reference), ofPinnedRun, tally);
        onRound?.();
      }
    };
    await Promise.all(Array.from({ length: IN_FLIGHT }, lane));
  }

  await playWhile(() => tally.rounds < rounds);
  // On a busy machine, the attacker may sleep through all of a short race.
  const deadline = Date.now() + MOST_OVERTIME_MS;
  await playWhile(() => !hasBoth() && Date.now() < deadline);

  const { isolatesClaimed, parses } = loader.counters;
  if (isolatesClaimed !== tally.ran || parses !== tally.ran * fileCount) {
    tally.failure ??= `${tally.ran} runs took ${isolatesClaimed} isolates and ${parses} parses`;
  }
  if (!attacker.isRunning()) tally.failure ??= `the attacker stopped: ${await attacker.complaint}`;
  if (!hasBoth()) tally.failure ??= "no race happened: it takes both a run and a refusal";
  return tally;
}

function judge({ output, attestation }, ofPinnedRun, tally) {
  const { category, parserInputBytes, parserInputSha256 } = attestation;
  const seen = [output.map((item) => item.text), parserInputBytes, parserInputSha256];
  if (category === "completed" && isDeepStrictEqual(seen, ofPinnedRun)) {
    tally.ran++;
  } else if (REFUSALS.includes(category) && isDeepStrictEqual(seen, [[], 0, null])) {
    tally.refused[category] = (tally.refused[category] ?? 0) + 1;
  } else {
    tally.broken++;
    tally.failure ??= `a round ended as ${JSON.stringify({ output, attestation })}`;
  }
}

async function startAttacker(args, cwd) {
  const child = spawn(compile("attacker", ["stress/attacker.cc"], ["-O1"]), args, { cwd });
  const complaint = text(child.stderr);
  const closed = once(child, "close");
  await Promise.race([once(child.stdout, "data"), closed]);
  return {
    complaint,
    isRunning: () => child.exitCode === null && child.signalCode === null,
    async [Symbol.asyncDispose]() {
      child.stdin.destroy();
      await closed;
    },
  };
}
