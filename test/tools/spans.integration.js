import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { context, propagation, SpanStatusCode, trace } from "@opentelemetry/api";
import {
  InMemorySpanExporter,
  NodeTracerProvider,
  SimpleSpanProcessor,
} from "@opentelemetry/sdk-trace-node";
import { createRuntime } from "sealrun";
import { connect } from "sealrun/client";
import { hostOn, STDIO_TRANSPORTS } from "../support/hosts.js";
import { useScratch } from "../support/scratch.js";

describe("spans, as the OpenTelemetry SDK gets them", () => {
  const scratch = useScratch();
  const exporter = new InMemorySpanExporter();
  const tracer = () => trace.getTracer("test");
  before(() =>
    new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register(),
  );
  after(() => [trace, context, propagation].forEach((api) => api.disable()));
  beforeEach(() => exporter.reset());

  const within = (name, work) =>
    tracer().startActiveSpan(name, (span) => work().finally(() => span.end()));
  const places = [
    ["in this process", async () => createRuntime({ root: scratch.root })],
    ...STDIO_TRANSPORTS.map((each) => [
      `over ${each.name}`,
      async () => connect((await hostOn(each, scratch)).target),
    ]),
  ];

  for (const [place, open] of places) {
    it(`each have their own caller as parent, with 100 users at once ${place}`, async () => {
      await using runner = await open();
      const tools = { query: (user) => within(`query ${user}`, () => sleep(user % 7)) };
      const users = Array.from({ length: 100 }, (_, user) => user);
      const code = (user) =>
        `await tools.query(${user}); await Promise.all([1, 2].map(() => tools.query(${user})))`;
      await Promise.all(
        users.map((user) =>
          within(`request ${user}`, () => runner.runCode(code(user), { tools, tenant: `${user}` })),
        ),
      );
      const spans = new Map(
        exporter.getFinishedSpans().map((span) => [span.spanContext().spanId, span]),
      );
      const lineage = (span) =>
        span ? [span.name, ...lineage(spans.get(span.parentSpanContext?.spanId))] : [];
      assert.equal(spans.size, 100 * 8);
      for (const user of users) {
        const queries = [...spans.values()].filter(({ name }) => name === `query ${user}`);
        const expected = [`query ${user}`, "execute_tool query", "sealrun run", `request ${user}`];
        assert.deepEqual(queries.map(lineage), [expected, expected, expected]);
      }
    });
  }

  it("follow the GenAI conventions, mark failures, and hold no code, input, result or message", async () => {
    const tools = { echo: (input) => input, fail: () => Promise.reject(new Error("secret")) };
    await using runtime = createRuntime({ root: scratch.root, tools });
    await runtime.run(
      scratch.program("job.mjs", 'await tools.echo("secret"); await tools.fail();'),
    );
    await runtime.runCode("await tools.echo()", {
      journal: scratch.path("j"),
      approve: () => "pause",
    });
    await assert.rejects(runtime.runCode("1", { journal: scratch.path("j") }));
    const spans = exporter.getFinishedSpans();
    const told = spans.map(({ name, attributes, status }) => [
      name,
      attributes["sealrun.outcome"],
      status.code === SpanStatusCode.ERROR,
    ]);
    assert.deepEqual(told, [
      ["execute_tool echo", "returned", false],
      ["execute_tool fail", "threw", true],
      ["sealrun run", "runtime_error", true],
      ["execute_tool echo", "paused", false],
      ["sealrun run", "paused", false],
      ["sealrun run", "rejected", true],
    ]);
    assert.deepEqual(spans[1].attributes, {
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.name": "fail",
      "gen_ai.tool.call.id": "2",
      "gen_ai.tool.type": "function",
      "sealrun.outcome": "threw",
      "error.type": "threw",
    });
    const parts = spans.map(({ attributes, events, status }) => [attributes, events, status]);
    assert.doesNotMatch(JSON.stringify(parts), /secret/);
  });
});
