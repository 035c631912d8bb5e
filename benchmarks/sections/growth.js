// Ten times the work may cost at most twelve times the time. Measured through the library.
import { createRuntime } from "../../dist/index.js";
import { textOf } from "../drivers/cell.js";
import { check, row, timed } from "../measure.js";
import { distinct, largePayload, largeSource, MB, trivial } from "../workloads.js";

const TENFOLD_TARGET = 12;
// No slower, but for the noise in so short a measurement.
const UNREAD_STORE_TARGET = 1.1;
const KILOBYTE = "x".repeat(1024);

const storeEntries = (count) => ({
  source: `
    let length = 0;
    for (let key = 0; key < ${count}; key++) store("k" + key, "${KILOBYTE}");
    for (let key = 0; key < ${count}; key++) length += load("k" + key).length;
    text(length);`,
  expected: String(count * KILOBYTE.length),
});

const outputItems = (count) => ({
  source: `for (let item = 0; item < ${count}; item++) text("${KILOBYTE}");`,
  expected: KILOBYTE.repeat(count),
});

const manyCells = (cells) => ({ ...trivial, cells });

const unreadStore = (count) => ({
  ...trivial,
  store: Object.fromEntries(Array.from({ length: count }, (_, key) => [`k${key}`, KILOBYTE])),
});

const CASES = [
  { name: "source", make: largeSource, sizes: [0.4 * MB, 4 * MB], labels: ["0.4 MB", "4 MB"] },
  { name: "payload", make: largePayload, sizes: [0.4 * MB, 4 * MB], labels: ["0.4 MB", "4 MB"] },
  { name: "store", make: storeEntries, sizes: [500, 5000], labels: ["500 × 1 KB", "5,000 × 1 KB"] },
  { name: "output", make: outputItems, sizes: [500, 5000], labels: ["500 × 1 KB", "5,000 × 1 KB"] },
  { name: "cell count", make: manyCells, sizes: [15, 150], labels: ["15 cells", "150 cells"] },
  {
    name: "unread store",
    make: unreadStore,
    sizes: [0, 32 * 1024],
    labels: ["empty", "32 MB"],
    samples: 50,
    target: UNREAD_STORE_TARGET,
  },
];

export async function* growth(bench) {
  for (const growthCase of bench.select(CASES)) {
    const { name, make, sizes, labels, samples = 5, target = TENFOLD_TARGET } = growthCase;
    await using runtime = createRuntime({ tools: { echo: (input) => input } });
    const contenders = sizes.map((size, index) => {
      const { source, expected, store, cells = 1 } = make(size);
      const session = runtime.openRawSession({ store });
      check(`${[...session.store.keys()].length} keys`, `${Object.keys(store ?? {}).length} keys`);
      return timed(labels[index], expected.repeat(cells), async () => {
        let written = "";
        for (let cell = 0; cell < cells; cell++) {
          written += textOf(await session.run(distinct(source)));
        }
        return written;
      });
    });
    const [small, large] = await bench.compare({ name, samples }, contenders);
    yield row(name, large, small, target);
  }
}
