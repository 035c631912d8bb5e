import assert from "node:assert/strict";
import { createRuntime, defineTool } from "sealrun";
import { connect } from "sealrun/client";
import { z } from "zod";
import { checkOutcome } from "../../dist/client/check-outcome.js";
import { CodeHost } from "../../dist/generated/run_code_pb.js";
import {
  HOST,
  hostOn,
  mockFramedHost,
  mockGrpcHost,
  STDIO_TRANSPORTS,
  TRANSPORTS,
} from "../support/hosts.js";
import { useScratch, VERSION } from "../support/scratch.js";
import * as framed from "../support/wire-framed.js";
import * as grpc from "../support/wire-grpc.js";

const CAPABILITY = "sealrun-code-v1";

const tools = {
  echo: (input) => input,
  never: () => new Promise(() => {}),
  fail: () => Promise.reject(new Error("no stock")),
  double: defineTool({ inputSchema: z.object({ n: z.number() }), run: ({ n }) => n * 2 }),
};

/** Each text, with the category that it must end in. */
const TEXTS = {
  "```ts\nconst n: number = await tools.double({ n: 2 });\nconsole.warn({ n }); n\n```":
    "completed",
  "return [await tools.echo(null), await tools.echo() === undefined]": "completed",
  "tools.echo({ bytes: new Uint8Array([0, 255]), lone: '\\ud800', slash: '\\\\ud800' })":
    "completed",
  "text('V1'); image('data:image/png;base64,AA=='); yield_control(); await tools.echo(1)":
    "completed",
  "": "syntax_error",
  "const a = 1;\nconst b = ;": "syntax_error",
  "console.log('before'); await tools.fail()": "runtime_error",
  "await tools.double({ n: 'two' })": "runtime_error",
  "yield_control(); await tools.echo(1); new Map()": "runtime_error",
};

function withoutUsage({ usage, ...result }) {
  assert.deepEqual(Object.keys(usage).toSorted(), ["cpuMs", "peakHeapBytes", "queueMs", "wallMs"]);
  return result;
}

describe("the client's runCode", () => {
  const scratch = useScratch();
  let local;
  before(() => (local = createRuntime({ tools })));
  after(() => local.close());

  for (const transport of TRANSPORTS) {
    describe(`over ${transport.name}`, () => {
      const heard = [];
      let served, host;
      before(async () => {
        served = await hostOn(transport, scratch);
        host = await connect(served.target, {
          token: served.token,
          tools,
          approve: ({ input }) => input !== "connection",
          onToolCall: ({ input, outcome }) => heard.push(`${JSON.stringify(input)} ${outcome}`),
        });
      });
      after(async () => {
        await host?.close();
        await served?.stop();
      });

      it("gives the local runtime's results and declarations", async () => {
        for (const [text, category] of Object.entries(TEXTS)) {
          const result = withoutUsage(await host.runCode(text));
          assert.equal(result.category, category, text);
          assert.deepEqual(result, withoutUsage(await local.runCode(text)), text);
        }
        assert.equal(host.describeTools(), local.describeTools());
      });

      it("is cancelled as a local run is", async () => {
        const [remote, expected] = await Promise.all(
          [host, local].map((runner) => {
            const controller = new AbortController();
            const never = () => (controller.abort(), tools.never());
            const options = { tools: { never }, signal: controller.signal };
            return runner.runCode("console.log('waiting'); await tools.never()", options);
          }),
        );
        assert.equal(remote.category, "cancelled");
        assert.deepEqual(withoutUsage(remote), withoutUsage(expected));
      });

      it("shares a session with raw cells, which stay as Codex's are", async () => {
        await using session = host.openRawSession();
        await session.runCode("store('n', 41)");
        const raw = await session.run("text(load('n')); store('n', 42)");
        assert.deepEqual(raw, {
          category: "completed",
          output: [{ type: "text", text: "41" }],
          calls: {},
        });
        assert.equal((await session.runCode("load('n')")).value, 42);
      });

      it("asks the hooks of the connection, the session and the run", async () => {
        heard.length = 0;
        await using session = host.openRawSession({ approve: ({ input }) => input !== "session" });
        const text = `for (const input of ["connection", "session", "run", "free"]) {
          await tools.echo(input).catch(() => {});
        }`;
        await session.runCode(text, { approve: ({ input }) => input !== "run" });
        const reference = scratch.program("job.mjs", "await tools.echo('connection')");
        assert.equal((await host.run(reference)).category, "runtime_error");
        assert.deepEqual(heard, [
          '"connection" declined',
          '"session" declined',
          '"run" declined',
          '"free" returned',
          '"connection" declined',
        ]);
      });
    });
  }

  for (const { protocol, listen } of STDIO_TRANSPORTS) {
    const startHost = (...flags) => {
      const args = [HOST, "--listen", listen, ...flags];
      return connect({ command: process.execPath, args, protocol }, { tools });
    };

    it(`reports the host's limits by their category (${protocol})`, async () => {
      const limits = "[limits]\ntimeoutMs = 700\nsourceBytes = 100";
      await using host = await startHost("--config", scratch.write("host.toml", limits));
      const { category, error } = await host.runCode("await tools.never()");
      assert.deepEqual([category, error.name], ["timed_out", "TimeoutError"]);
      assert.match(error.message, /waiting for tools\.never/);
      assert.equal((await host.runCode("1;".repeat(51))).category, "limit_exceeded");
    });

    it(`is refused by a reference-only host (${protocol})`, async () => {
      await using host = await startHost("--root", scratch.root, "--reference-only");
      const refusal = { code: "unavailable", message: /references only/ };
      await assert.rejects(host.runCode("1"), refusal);
    });
  }

  for (const mockHost of [mockFramedHost, mockGrpcHost]) {
    it(`sends no text to a host without it (${mockHost.name})`, async () => {
      using mock = await mockHost({ versions: [VERSION] });
      await using host = await connect(mock.target);
      await using session = host.openRawSession();
      const refusal = { code: "unavailable", message: /does not offer runCode/ };
      await assert.rejects(host.runCode("text(1)"), refusal);
      await assert.rejects(session.runCode("text(1)"), refusal);
      await session.run("raw");
      assert.deepEqual(mock.programs, ["raw"]);
    });
  }

  it("gives a result when the output does not fit a frame", async () => {
    await using host = await connect({
      command: process.execPath,
      args: [HOST],
      protocol: "framed",
    });
    // JSON writes each of these characters as six.
    const { category, error } = await host.runCode("text('\\x01'.repeat(12e6))");
    assert.deepEqual(
      [category, error.message],
      ["limit_exceeded", "the output is too large to send"],
    );
  });

  it("does not believe an ending that is absent, unknown or at odds with its outcome", () => {
    for (const { told, message } of [
      { told: {}, message: /missing or malformed/ },
      { told: { ending: { category: "fine" } }, message: /missing or malformed/ },
      { told: { ending: { category: "timed_out" } }, message: /contradicts/ },
      { told: { ending: { category: "completed" }, error: "failed" }, message: /contradicts/ },
      { told: { ending: { category: "completed" }, state: "terminated" }, message: /contradicts/ },
    ]) {
      const outcome = { state: "completed", cellId: "1", output: [], ...told };
      assert.throws(() => checkOutcome(outcome, "code"), message);
    }
  });

  describe("on the wire", () => {
    async function sendFramed(optionalCapabilities, fields) {
      const peer = framed.overStdio([]);
      await peer.greet({ optionalCapabilities });
      const session = await peer.open();
      return { peer, session, id: session.execute(fields, "code/execute") };
    }

    it("has the framed form that the docs give", async () => {
      const { peer, session, id } = await sendFramed([CAPABILITY], { code: "console.log(1); 2" });
      try {
        const { content_items: items, ending } = (await session.outcomeOf(id)).Result;
        assert.deepEqual(
          [items.map(({ text }) => text), ending.category],
          [["01", "V2"], "completed"],
        );
        assert.equal("ending" in (await session.run({ source: "" })).Result, false);
      } finally {
        await peer.stop();
      }
    });

    for (const [fault, capabilities, fields] of [
      ["that was not negotiated", [], { code: "1" }],
      ["with a dialect", [CAPABILITY], { code: "1", dialect: {} }],
    ]) {
      it(`hangs up on a framed request ${fault}`, async () => {
        const { peer, id } = await sendFramed(capabilities, fields);
        await peer.closed;
        assert.deepEqual(
          peer.all.filter((message) => message.id === id),
          [],
        );
      });
    }

    it("refuses a gRPC request with an unknown field, or in a reference session", async () => {
      await using host = await grpc.overStdio(["--root", scratch.root]);
      const { execute } = CodeHost.method;
      const session = await host.open();
      const request = grpc.encode(execute.input, session.execution({ code: "1" }));
      const eleventhField = Buffer.from([11 << 3, 1]);
      const refused = await host.call(execute, Buffer.concat([request, eleventhField]));
      assert.match(refused.details, /unknown field/);
      const { outcome } = await host.call(execute, request);
      assert.equal(JSON.parse(outcome.endingJson).category, "completed");
      assert.equal("endingJson" in (await session.run({ source: "" })).outcome, false);
      const sealed = await host.open({}, grpc.RPC.openReference);
      assert.match((await sealed.run({ code: "1" }, execute)).details, /only references/);
    });
  });
});
