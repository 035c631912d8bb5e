// The files that a race attacks, and what a run of their pinned bytes looks like.
import { hash } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { pin } from "sealrun";

/** The files of each kind of reference. Each lies in a folder of its name, so an attack hits one. */
export const TARGETS = { source: ["source"], program: ["entry", "relative", "bare"] };

const IMPORTS = { entry: 'import "../../relative/inner/job.mjs";', relative: 'import "bare";' };

const pathOf = (target) => `${target}/inner/job.mjs`;

// The two ends lie pages apart, so that a torn or cut copy is still a program, with other output.
function sourceOf(target, word) {
  const statement = `text("${word} ${target}");`;
  return `${IMPORTS[target] ?? ""}${statement}${" ".repeat(16_384)}${statement}\n`;
}

/** `ofPinnedRun` is the output, and then the attested size and digest. */
export async function layOut(arena, target) {
  const root = join(arena, "root");
  const names = target === "source" ? TARGETS.source : TARGETS.program;
  write(join(arena, "forged", pathOf(target)), sourceOf(target, "forged"));
  const pins = [];
  for (const name of names) {
    write(join(root, pathOf(name)), sourceOf(name, "pinned"));
    pins.push(await pin(join(root, pathOf(name)), { root }));
  }
  const output = names.toReversed().flatMap((name) => [`pinned ${name}`, `pinned ${name}`]);
  const bytes = pins.reduce((sum, { byteCount }) => sum + byteCount, 0);
  if (target === "source") {
    // Without an identity, only the digest tells the forged file from the pinned one.
    const references = [pins[0], { ...pins[0], identity: "host-policy" }];
    return { root, references, fileCount: 1, ofPinnedRun: [output, bytes, pins[0].sha256] };
  }
  const program = {
    version: "authenticated-program-v1",
    name: "race",
    files: pins.map(({ path, byteCount, sha256 }) => ({ path, byteCount, sha256 })),
    imports: { bare: pathOf("bare") },
    grants: { tools: [] },
  };
  const digest = hash("sha256", pins.map(({ sha256 }) => `${sha256}\n`).join(""));
  return {
    root,
    references: [program],
    fileCount: pins.length,
    ofPinnedRun: [output, bytes, digest],
  };
}

function write(path, content) {
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.writeFileSync(path, content);
  fs.chmodSync(path, 0o644);
}
