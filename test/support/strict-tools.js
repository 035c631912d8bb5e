// The tools of strict-cases.js. Commands load this file too, so each effect goes to the file $ACTS.
import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { SealrunError } from "sealrun";

const cycle = { status: 503 };
cycle.self = cycle;
const THROWN = {
  data: { status: 429, error: "slow down" },
  cycle,
  request: {
    status: 401,
    error: { message: "expired" },
    body: "x".repeat(5000),
    config: { headers: { authorization: "secret" } },
  },
  silent: Object.assign(new AggregateError([new Error("no route")]), { code: "ECONNREFUSED" }),
  nothing: undefined,
};
const GIVEN = {
  set: () => ({ ids: new Set([1]) }),
  nan: () => ({ mean: NaN }),
  huge: () => ({ file: Buffer.allocUnsafe(300e6) }),
  repeated: () => Array(1e4).fill(Array(1e4).fill("a".repeat(100))),
};

const record = (what) => appendFileSync(process.env.ACTS, `${JSON.stringify(what ?? null)}\n`);

export default {
  list: () => sleep(2, ["ada", "bob", "cy"]),
  async act({ what }) {
    await sleep(2);
    record(what);
  },
  refund: {
    inputSchema: {
      type: "object",
      properties: {
        amount: { type: "number", multipleOf: 0.01 },
        on: { type: "string", format: "date" },
        dryRun: { type: "boolean" },
      },
      required: ["amount"],
    },
    run: ({ amount }) => record(amount),
  },
  user: {
    outputSchema: { type: "object", properties: { credit: { type: "number" } } },
    run: ({ credit }) => ({ credit, passwordHash: "x" }),
  },
  archive: () => ({ content: [{ type: "text", text: 'The "disk" is full' }], isError: true }),
  give: ({ what }) => GIVEN[what](),
  raise: ({ what }) => Promise.reject(THROWN[what]),
  lose: () => Promise.reject(new SealrunError("outcome_unknown", "the line went dead")),
};
