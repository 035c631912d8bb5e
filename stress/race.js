// Races one attack, made by a second process, against a loader, and judges every round.
import { spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { isDeepStrictEqual } from "node:util";
import { createRuntime, pin } from "sealrun";
import { compile } from "./compile.js";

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

const PATH = "outer/inner/job.mjs";
const IN_FLIGHT = 16;
const MOST_OVERTIME_MS = 10_000;

// The two ends lie pages apart, so that a torn or cut copy is still a program, with other output.
const program = (word) => `text("${word}");${" ".repeat(16_384)}text("${word}");\n`;

const openRuntime = (root) =>
  createRuntime({ root, policy: { allowPortable: true }, limits: { workers: 1 } });

/**
 * Returns how many rounds ran the pinned bytes, were refused (by category) or broke the promise,
 * and `failure`, which says why the race does not pass. `openLoader` stands in for the runtime.
 */
export async function race(attack, { dir, rounds, onRound, openLoader = openRuntime }) {
  using arena = fs.mkdtempDisposableSync(join(dir, "sealrun-stress-"));
  const root = join(arena.path, "root");
  write(join(arena.path, "forged", PATH), program("forged"));
  write(join(root, PATH), program("pinned"));
  const pinned = await pin(join(root, PATH), { root });
  // Without an identity, only the digest tells the forged file from the pinned one.
  const references = [pinned, { ...pinned, identity: "host-policy" }];

  await using loader = openLoader(root);
  await using attacker = await startAttacker(attack, arena.path);
  const tally = { attack, rounds: 0, ran: 0, refused: {}, broken: 0, failure: undefined };
  const hasBoth = () => tally.ran > 0 && Object.keys(tally.refused).length > 0;

  async function playWhile(isWanted) {
    const lane = async () => {
      while (isWanted() && attacker.isRunning()) {
        judge(await loader.run(references[tally.rounds++ % 2]), pinned, tally);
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
  if (isolatesClaimed !== tally.ran || parses !== tally.ran) {
    tally.failure ??= `${tally.ran} runs took ${isolatesClaimed} isolates and ${parses} parses`;
  }
  if (!attacker.isRunning()) tally.failure ??= `the attacker stopped: ${await attacker.complaint}`;
  if (!hasBoth()) tally.failure ??= "no race happened: it takes both a run and a refusal";
  return tally;
}

function judge({ output, attestation }, pinned, tally) {
  const { category, parserInputBytes, parserInputSha256 } = attestation;
  const seen = [output.map((item) => item.text), parserInputBytes, parserInputSha256];
  const ofPinnedRun = [["pinned", "pinned"], pinned.byteCount, pinned.sha256];
  if (category === "completed" && isDeepStrictEqual(seen, ofPinnedRun)) {
    tally.ran++;
  } else if (REFUSALS.includes(category) && isDeepStrictEqual(seen, [[], 0, null])) {
    tally.refused[category] = (tally.refused[category] ?? 0) + 1;
  } else {
    tally.broken++;
    tally.failure ??= `a round ended as ${JSON.stringify({ output, attestation })}`;
  }
}

function write(path, content) {
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.writeFileSync(path, content);
  fs.chmodSync(path, 0o644);
}

async function startAttacker(attack, cwd) {
  const child = spawn(compile("attacker", ["stress/attacker.cc"], ["-O1"]), [attack], { cwd });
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
