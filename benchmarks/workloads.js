// The programs, and the text that each must write. They know nothing of hosts or protocols.

export const MB = 1 << 20;

let serial = 0;

/** V8 keeps what an isolate has compiled, so a source that is run twice would measure that cache. */
export const distinct = (source) => `/* ${serial++} */ ${source}`;

export const trivial = { source: "text(1 + 1);", expected: "2" };

/** Small functions up to about `bytes`, of which two are called, as in a bundle. */
export function largeSource(bytes) {
  let source = "";
  let count = 0;
  while (source.length < bytes) {
    source += `function step${count}(x) { const y = [x, ${count}]; return y[0] * 2 + y[1]; }\n`;
    count++;
  }
  return { source: `${source}text(step${count - 1}(step0(1)));`, expected: String(count + 3) };
}

/** Records of about 100 bytes each, to the tool and back. */
export function largePayload(bytes) {
  const count = Math.round(bytes / 100);
  const source = `
    const rows = Array.from({ length: ${count} }, (_, id) => (
      { id, name: "customer " + id, tags: ["new", "north"], note: "${"n".repeat(30)}" }
    ));
    const back = await tools.echo({ rows });
    text(back.rows.filter((row, id) => row.id === id && row.name === rows[id].name).length);`;
  return { source, expected: String(count), calls: 1 };
}

const callsInTurn = {
  source: `
    let sum = 0;
    for (let n = 0; n < 1000; n++) sum += (await tools.echo({ n })).n;
    text(sum);`,
  expected: "499500",
  calls: 1000,
};

// Stock 0.148.0 breaks above 128 calls at once.
const callsAtOnce = {
  source: `
    let right = 0;
    for (let round = 0; round < 10; round++) {
      const answers = await Promise.all(Array.from({ length: 100 }, (_, n) => tools.echo({ n })));
      right += answers.filter((answer, n) => answer.n === n).length;
    }
    text(right);`,
  expected: "1000",
  calls: 1000,
};

const fillMaps = {
  source: `
    let total = 0;
    for (let round = 0; round < 10; round++) {
      const map = new Map();
      for (let id = 0; id < 50000; id++) map.set(id, { id, name: "item " + id });
      total += map.size;
    }
    text(total);`,
  expected: "500000",
};

/**
 * A sample runs `cells` cells in turn on each of `sessions` sessions, and counts the time per cell.
 * `calls` is how often a cell must reach the tool. `targets` bound our time over the stock host's,
 * and for `library` over that of isolated-vm in the application's own process.
 */
export const WORKLOADS = [
  {
    name: "trivial cell, idle host",
    ...trivial,
    samples: 100,
    targets: { framed: 0.5, grpc: 0.55, library: 0.35 },
  },
  {
    name: "trivial cells back to back, per cell",
    ...trivial,
    cells: 50,
    samples: 9,
    targets: { library: 0.65 },
  },
  {
    name: "trivial cell, 8 busy sessions, per cell",
    ...trivial,
    sessions: 8,
    cells: 10,
    samples: 15,
    targets: { framed: 0.7, grpc: 0.85 },
  },
  {
    name: "1,000 echo tool calls in turn",
    ...callsInTurn,
    samples: 7,
    targets: { framed: 0.65, grpc: 1.1, library: 0.9 },
  },
  {
    name: "10 × 100 tool calls at once",
    ...callsAtOnce,
    samples: 9,
    targets: { framed: 0.35, grpc: 1.5 },
  },
  {
    name: "2 MB of JSON to a tool and back",
    ...largePayload(2 * MB),
    samples: 9,
    targets: { framed: 0.5, grpc: 0.5 },
  },
  { name: "1 MB of source", ...largeSource(MB), samples: 15, targets: { framed: 1, grpc: 1 } },
  {
    name: "fill ten Maps with 50,000 objects each",
    ...fillMaps,
    samples: 9,
    targets: { framed: 1.05, grpc: 1.05 },
  },
];
