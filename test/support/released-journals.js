// Runs whose journals each release records. They lean on whatever a later release may tighten.
const FENCE = "```";
const NAP = "new Promise((wake) => setTimeout(wake, 5))";

export const JOURNALED_RUNS = {
  "job-left-unfinished": {
    kind: "reference",
    source: `await tools.act(1); Promise.reject(new Error("lost"));
      (async () => { await ${NAP}; await tools.act(2); })(); text("done");`,
  },
  "job-with-lossy-values": {
    kind: "reference",
    source: `await tools.fail(); await ${NAP}; text(await tools.set());
      await tools.act({ days: NaN, map: new Map() }); text([\`\${text}\`.length > 0, new Set()]);`,
  },
  "program-with-loose-input": {
    kind: "reference",
    source: `await tools.act(load("input"));`,
    program: {
      input: { type: "object", properties: { day: { type: "string", format: "date" } } },
      grants: { tools: ["act"] },
    },
    store: { input: { day: "tomorrow" } },
  },
  "program-with-loose-grant": {
    kind: "reference",
    source: `await tools.act(ALL_TOOLS.map(({ name }) => name));`,
    program: { grants: { tools: ["act", "查询"] } },
    ungranted: { 取消() {} },
  },
  "raw-that-exits": {
    kind: "raw",
    source: `await tools.fail(); await tools.act(1); setTimeout(() => text("late"), 9e6); exit();`,
  },
  "code-with-lossy-values": {
    kind: "code",
    source: `await tools.fail(); text(new Map());
      const leaveTimer = () => setTimeout(() => tools.act("late"), 500);
      await tools.act(structuredClone(new Proxy({ a: 1 }, {})));
      tools.act(Uint8Array.of(1)).then(() => tools.act("last")).then(leaveTimer);
      return [new Date(0)];`,
  },
  "code-in-markdown": {
    kind: "code",
    source: `await tools.act("dropped");\n  ${FENCE}js\n  await tools.act(\`a\n  b\`);\n  tools.act(2)\n  ${FENCE}`,
  },
  "code-read-as-typescript": {
    kind: "code",
    source: `const lo = 1, x = (n) => tools.act(n); await (x < lo, x > (2));
      await Promise.all([x < lo, x > (3)]); tools.act(1 + 2 as unknown as number * 2)`,
  },
  "code-that-wants-buffer": {
    kind: "code",
    source: `await tools.act([typeof Buffer, "Buffer" in globalThis]); return Buffer.from("a").length`,
  },
  "code-that-fails": { kind: "code", source: `await tools.act(1);\ntools.act({ a: new Set() })` },
  "code-that-pauses": {
    kind: "code",
    source: `await tools.fail(); await tools.act("ask"); text(new Set()); tools.act("after")`,
    pauses: true,
  },
};

/** `acts` gets the input of each call of `act`. */
export const toolsFor = (acts) => ({
  act: (input) => void acts.push(input),
  fail: () => ({ content: [{ type: "text", text: "it failed" }], isError: true }),
  set: () => new Set([1]),
});

/** What must be the same, as JSON holds it. */
export function summaryOf({ category, output, value, logs, error }, acts) {
  return JSON.parse(JSON.stringify({ category, output, value, logs, error, acts }));
}
