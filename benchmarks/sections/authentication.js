// What a reference costs over the same source raw, and over merely reading and hashing its file.
import { hash } from "node:crypto";
import { mkdtempDisposable, readFile, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { resolveSettings } from "../../dist/config/settings.js";
import { createRuntime, pin } from "../../dist/index.js";
import { authenticate } from "../../dist/seal/authenticate.js";
import { Root } from "../../dist/seal/root.js";
import { textOf } from "../drivers/cell.js";
import { check, row, timed } from "../measure.js";
import { largeSource, MB } from "../workloads.js";

const SIZES = [
  { name: "4 KB", bytes: 4096, samples: 100, targets: { run: 1.15 } },
  { name: "1 MB", bytes: MB, samples: 15, targets: { run: 1, read: 1.3 } },
  { name: "8 MB", bytes: 8 * MB, samples: 7, targets: { run: 1, read: 1.3 } },
];

export async function* authentication(bench) {
  for (const size of bench.select(SIZES)) {
    await using directory = await mkdtempDisposable(join(tmpdir(), "sealrun-bench-"));
    const root = directory.path;
    const file = join(root, "program.mjs");
    const program = largeSource(size.bytes);
    await writeFile(file, program.source, { mode: 0o600 });
    const reference = await pin(file, { root });

    const [pinned, raw] = await compareRuns(bench, size, root, reference, program);
    yield row(`run ${size.name}`, pinned, raw, size.targets.run);

    const [sealed, plain] = await compareReads(bench, size, root, reference);
    yield row(`read ${size.name}`, sealed, plain, size.targets.read);
  }
}

async function compareRuns(bench, size, root, reference, { source, expected }) {
  await using runtime = createRuntime({ root });
  // A reference always gets a new process. Raw source gets one only in a new session.
  const inNewSession = (name, open, run) => ({
    name,
    async sample() {
      await using session = open();
      return await timed(name, expected, () => run(session)).sample();
    },
  });
  return await bench.compare(size, [
    inNewSession(
      "reference",
      () => runtime.openSession(),
      async (session) => {
        const result = await session.run(reference);
        check(result.attestation.parserInputSha256, reference.sha256);
        return textOf(result);
      },
    ),
    inNewSession(
      "raw",
      () => runtime.openRawSession(),
      async (session) => textOf(await session.run(source)),
    ),
  ]);
}

async function compareReads(bench, size, root, reference) {
  const { policy, limits } = resolveSettings({ root });
  using opened = new Root(root);
  const rules = { root: opened.descriptor, policy, sourceBytes: limits.sourceBytes };
  return await bench.compare(size, [
    timed("authenticate()", reference.sha256, async () => {
      const result = authenticate(reference, rules);
      if ("check" in result) throw new Error(result.category);
      using sealed = result;
      return sealed.sha256;
    }),
    timed("readFile + SHA-256", reference.sha256, async () =>
      hash("sha256", await readFile(join(root, reference.path))),
    ),
  ]);
}
