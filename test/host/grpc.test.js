import assert from "node:assert/strict";
import { once } from "node:events";
import { get } from "node:http";
import * as http2 from "node:http2";
import { createConnection } from "node:net";
import { status } from "@grpc/grpc-js";
import { until } from "../support/processes.js";
import { PROGRAM_VERSION, useScratch, VERSION } from "../support/scratch.js";
import { connect, ECHO, encode, overStdio, overTcp, RPC } from "../support/wire-grpc.js";
import {
  assertStaysFlat,
  FLOOD,
  FOREVER,
  MAX_MESSAGE_BYTES,
  THOUSAND_CALLS,
} from "../support/wire.js";

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
const NOBODY = "00000000-0000-4000-8000-000000000000";
const TOKEN = "0123456789abcdef0123456789abcdef";
/** Field 99, the varint 1. */
const UNKNOWN_FIELD = Buffer.of(0x98, 0x06, 0x01);
const EXECUTE = {
  ":method": "POST",
  ":path": "/codex.code_mode.v1.CodeModeHost/Execute",
  "content-type": "application/grpc",
};

const textsOf = ({ contentItems = [] }) => contentItems.map(({ text }) => text.text);
const invalid = (details) => ({ code: status.INVALID_ARGUMENT, details });
const categoryOf = ({ outcome }) => JSON.parse(outcome.attestationJson).category;

function useSession(hostOf) {
  const current = {};
  beforeEach(async () => {
    current.session = await hostOf().open();
    current.calls = await current.session.subscribe();
  });
  afterEach(() => current.session.close());
  return current;
}

/** What depends on the transport. */
function describeTraffic(hostOf) {
  const current = useSession(hostOf);

  it("starts a cell, calls a tool, notifies, gives the result and closes", async () => {
    const { session, calls } = current;
    assert.match(session.id, UUID);
    const execute = session.execute({
      executionId: "e",
      source: "notify('hi'); text(await tools.echo({ b: 1, a: 2 }))",
    });
    const { invocationId, ...call } = await calls.find(() => true);
    assert.match(invocationId, UUID);
    const cell = { executionId: "e", cellId: "1" };
    assert.deepEqual(call, {
      ...cell,
      sessionId: session.id,
      runtimeToolCallId: "tool-1",
      toolName: { name: "echo" },
      toolKind: "TOOL_KIND_FUNCTION",
      inputJson: '{"b":1,"a":2}',
      sequence: "1",
    });
    assert.deepEqual(await session.complete({ invocationId }, '"ok"'), {});
    const { outcome } = await execute.done;
    assert.deepEqual(execute.all, [{ started: cell }, { outcome }]);
    assert.deepEqual(
      [textsOf(outcome), outcome.completed, outcome.attestationJson],
      [["ok"], {}, undefined],
    );
    assert.ok(outcome.codeModeHostDurationNs > 0);

    await session.events.find((event) => event.cellClosed);
    const { notificationId } = session.events.all[1].notification;
    assert.match(notificationId, UUID);
    assert.deepEqual(session.events.all.slice(1), [
      { notification: { ...cell, notificationId, callId: "call", text: "hi" } },
      { cellClosed: { ...cell, finalToolCallSequence: "1" } },
    ]);
    assert.deepEqual(await session.complete({ invocationId }, "2"), {});
  });

  it("carries 1,000 calls at once", async () => {
    const { session, calls } = current;
    const execute = session.execute({ source: THOUSAND_CALLS });
    await calls.find(({ sequence }) => sequence === "1000");
    assert.ok(calls.all.every(({ sequence }, index) => Number(sequence) === index + 1));
    const answers = await Promise.all(
      calls.all.map((call) => session.complete(call, call.inputJson)),
    );
    assert.deepEqual(
      answers.filter(({ code }) => code),
      [],
    );
    assert.deepEqual(textsOf((await execute.done).outcome), ["1000"]);
  });

  it("does not grow while a stream is not read", async () => {
    const { session } = current;
    await session.run({ source: "1" });
    const flood = () => session.execute({ source: FLOOD.source });
    await assertStaysFlat(hostOf().pid, session.events.stream, flood);
  });
}

describe("the host, over gRPC on stdio", () => {
  let host;
  before(async () => (host = await overStdio(FLOOD.args)));
  after(() => host.stop());

  describeTraffic(() => host);

  it("recognises gRPC without --listen, heeds --cells, and exits with 0 at the end of input", async () => {
    await using small = await overStdio(["--cells", "1"], []);
    const session = await small.open();
    await session.run({ source: "yield_control(); for (;;);" });
    const full = {
      code: status.RESOURCE_EXHAUSTED,
      details: "code-mode host has too many active cells",
    };
    assert.deepEqual(await session.run({ source: "1" }), full);
    small.child.stdin.end();
    assert.deepEqual(await small.exited, { status: 0, stderr: "" });
  });
});

describe("the host, over gRPC on TCP", () => {
  const scratch = useScratch();
  let host;
  before(async () => {
    const token = scratch.write("token", `${TOKEN}\n`, 0o600);
    host = await overTcp(["--root", scratch.root, "--token-file", token, ...FLOOD.args]);
  });
  after(() => host.stop());

  describe("traffic", () => describeTraffic(() => host));

  describe("cells", () => {
    const current = useSession(() => host);
    const startForever = () => current.session.run({ source: FOREVER, yieldTimeMs: 0 });

    /** Starts two waits. The one that the host refuses shows that the other is observing. */
    async function observe(session) {
      const waits = ["a", "b"].map((waitId) => ({ waitId, ...session.wait("1", waitId) }));
      const refused = await Promise.race(waits.map((wait) => wait.done.then(() => wait)));
      const details = "exec cell 1 already has an active observer";
      assert.deepEqual(await refused.done, { code: status.FAILED_PRECONDITION, details });
      return waits.find((wait) => wait !== refused);
    }

    it("cancels a wait, whether the cancellation comes before it or after", async () => {
      const { session } = current;
      const cancelled = { code: status.CANCELLED, details: "code-mode wait was cancelled" };
      await startForever();
      const { waitId, done } = await observe(session);
      await session.call(RPC.cancelWait, { waitId });
      assert.deepEqual(await done, cancelled);
      await session.call(RPC.cancelWait, { waitId: "early" });
      assert.deepEqual(await session.wait("1", "early").done, cancelled);
      assert.ok((await session.wait("1", "last", 0).done).liveCell.yielded);
    });

    it("frees the observer's place when a wait is reset", async () => {
      const { session } = current;
      await startForever();
      (await observe(session)).stream.cancel();
      await until(
        async () => (await session.wait("1", crypto.randomUUID(), 0).done).liveCell?.yielded,
      );
    });

    it("yields on request, whether the request comes before the observer or after", async () => {
      const { session } = current;
      await session.call(RPC.yieldObservation, { executionId: "early" });
      assert.ok((await session.run({ executionId: "early", source: FOREVER })).outcome.yielded);
      const { waitId, done } = await observe(session);
      await session.call(RPC.yieldObservation, { waitId });
      assert.ok((await done).liveCell.yielded);
    });

    it("tells both the observer and the caller of a termination", async () => {
      const { session } = current;
      await startForever();
      const { done } = await observe(session);
      assert.ok((await session.call(RPC.terminate, { cellId: "1" })).liveCell.terminated);
      assert.ok((await done).liveCell.terminated);
    });

    it("ends a cell whose Execute is reset, and cancels its call first", async () => {
      const { session, calls } = current;
      const execute = session.execute({ source: "await tools.echo()" });
      const { invocationId, inputJson } = await calls.find(() => true);
      assert.equal(inputJson, undefined);
      execute.stream.cancel();
      await session.events.find((event) => event.cellClosed);
      assert.deepEqual(session.events.all[1], { toolCallCancelled: { invocationId } });
      assert.deepEqual(await session.complete({ invocationId }, "1"), {});
    });

    it("ends every stream when a session is closed", async () => {
      const { session, calls } = current;
      await startForever();
      const wait = await observe(session);
      const execute = session.execute({ source: FOREVER });
      await execute.find((event) => event.started);
      assert.deepEqual(await session.close(), {});
      assert.equal((await wait.done).code, status.CANCELLED);
      assert.ok((await execute.done).started);
      assert.ok((await session.events.done).opened);
      assert.deepEqual(await calls.done, {});
    });

    it("closes a session whose event stream is dropped", async () => {
      const { session, calls } = current;
      session.events.stream.cancel();
      await calls.done;
      assert.equal((await session.run({ source: "1" })).code, status.NOT_FOUND);
    });

    it("rejects a call that no subscription matches, or that is over the session's capacity", async () => {
      const session = await host.open({ maxPendingDelegateCalls: 1 });
      await session.subscribe({ toolNames: [{ name: "echo" }] });
      const { outcome } = await session.run({
        enabledTools: [ECHO, { ...ECHO, name: "other", toolName: { name: "other" } }],
        source: "await tools.other().catch(text); tools.echo(); await tools.echo().catch(text)",
      });
      assert.deepEqual(textsOf(outcome), [
        "no code-mode tool subscription matches the requested tool",
        "code-mode session has too many pending delegate calls",
      ]);
      await session.close();
    });

    it("keeps one catalogue revision", async () => {
      const source = "text(ALL_TOOLS.map(({ name }) => name).join())";
      for (const [catalogRevision, names, expected] of [
        [0, ["a"], "invalid code-mode catalog revision"],
        [2, [], "unknown code-mode catalog revision"],
        [2, ["a"], "a"],
        [2, [], "a"],
        [2, ["a"], "a"],
        [2, ["b"], "conflicting code-mode catalog revision"],
        [null, ["c"], "c"],
        [1, ["d"], "d"],
        [1, [], "unknown code-mode catalog revision"],
        [2, [], "a"],
        [3, ["e"], "e"],
        [3, [], "e"],
      ]) {
        const enabledTools = names.map((name) => ({ ...ECHO, name, toolName: { name } }));
        const answer = await current.session.run({ source, catalogRevision, enabledTools });
        if (answer.outcome) assert.deepEqual(textsOf(answer.outcome), [expected]);
        else assert.deepEqual(answer, { code: status.FAILED_PRECONDITION, details: expected });
      }
    });

    it("offers revisions and signatures, and sends heartbeats only when asked", async () => {
      const session = await host.open({ heartbeatIntervalS: 1, outputTruncation: 2 });
      assert.deepEqual(session.opened, {
        sessionId: session.id,
        supportsCatalogRevision: true,
        supportsToolCatalogSignature: true,
      });
      const calls = await session.subscribe({ heartbeatIntervalS: 1 });
      await session.events.find((event) => event.heartbeat);
      assert.deepEqual(await calls.find(() => true), { sessionId: session.id, heartbeat: {} });
      assert.deepEqual([current.session.events.all.length, current.calls.all.length], [1, 0]);
      await session.close();
    });

    it("answers each mistake with its status, and goes on", async () => {
      const { session } = current;
      await session.run({ executionId: "e", source: "1" });
      const { missingCell } = await session.wait("999", "w").done;
      assert.deepEqual(missingCell.completed, { errorText: "exec cell 999 not found" });
      const run = (fields) => session.run({ source: "1", ...fields });
      const withTool = (fields) => run({ enabledTools: [{ ...ECHO, ...fields }] });
      const toolNames = Array.from({ length: 65 }, () => ({ name: "a" }));
      for (const [answer, expected] of [
        [run({ sessionId: "" }), invalid("code-mode session ID must not be empty")],
        [run({ sessionId: "s" }), invalid("code-mode session ID must be a UUID")],
        [run({ executionId: "" }), invalid("code-mode execution ID must not be empty")],
        [run({ toolCallId: "é".repeat(129) }), invalid("code-mode tool call ID exceeds 256 bytes")],
        [session.wait("", "x").done, invalid("code-mode cell ID must not be empty")],
        [session.wait("1", "").done, invalid("code-mode wait ID must not be empty")],
        [withTool({ name: "" }), invalid("code-mode tool definition name must not be empty")],
        [withTool({ toolName: {} }), invalid("code-mode tool name must not be empty")],
        [withTool({ toolName: null }), invalid("tool definition is missing its tool name")],
        [withTool({ kind: 0 }), invalid("tool definition has an invalid kind")],
        [
          session.complete({ invocationId: "i" }, "1"),
          invalid("code-mode tool invocation ID must be a UUID"),
        ],
        [
          session.call(RPC.acknowledgeNotification, { notificationId: "n" }),
          invalid("code-mode notification ID must be a UUID"),
        ],
        [
          session.call(RPC.subscribeToToolCalls, { toolNames }),
          invalid("code-mode tool subscription exceeds 64 filters"),
        ],
        [session.call(RPC.yieldObservation), invalid("missing code-mode observation ID")],
        [
          host.call(RPC.openSession, { outputTruncation: 3 }),
          invalid("unknown code-mode output truncation mode"),
        ],
        [
          host.call(RPC.openSession, { maxPendingDelegateCalls: 0 }),
          invalid("callback capacity must be positive"),
        ],
        [
          run({ sessionId: NOBODY }),
          { code: status.NOT_FOUND, details: `unknown code-mode session ${NOBODY}` },
        ],
        [
          session.complete({ invocationId: NOBODY }, "1"),
          { code: status.NOT_FOUND, details: `unknown code-mode tool invocation ${NOBODY}` },
        ],
        [
          run({ executionId: "e" }),
          { code: status.ALREADY_EXISTS, details: "code-mode execution ID `e` was reused" },
        ],
        [
          session.wait("1", "w").done,
          { code: status.ALREADY_EXISTS, details: "code-mode wait ID `w` was reused" },
        ],
      ]) {
        assert.deepEqual(await answer, expected);
      }
      assert.match(
        (await withTool({ inputSchemaJson: "{" })).details,
        /^invalid tool input schema: /,
      );
      assert.equal((await host.call({ ...RPC.wait, name: "Other" })).code, status.UNIMPLEMENTED);
      assert.equal((await host.call(RPC.wait, Buffer.of(0x0a, 0x7f))).code, status.INTERNAL);
      assert.equal((await run()).outcome.cellId, "2");
    });

    it("leaves a call pending after a malformed or deep completion", async () => {
      const { session, calls } = current;
      const execute = session.execute({ source: "await tools.echo().catch(text)" });
      const { invocationId } = await calls.find(() => true);
      const complete = (fields) => session.call(RPC.completeToolCall, { invocationId, ...fields });
      assert.deepEqual(await complete(), invalid("tool completion is missing its outcome"));
      for (const outputJson of ["", "{", '"\\ud800"', "[".repeat(100_000) + "]".repeat(100_000)]) {
        const { code, details } = await complete({ succeeded: { outputJson } });
        assert.equal(code, status.INVALID_ARGUMENT);
        assert.match(details, /^invalid code-mode tool output JSON: /);
      }
      await complete({ failed: { message: "denied" } });
      assert.deepEqual(textsOf((await execute.done).outcome), ["denied"]);
    });

    it("takes 128 subscriptions, and another once one has gone", async () => {
      const { session, calls } = current;
      await Promise.all(Array.from({ length: 127 }, () => session.subscribe()));
      assert.deepEqual(await session.call(RPC.subscribeToToolCalls), {
        code: status.RESOURCE_EXHAUSTED,
        details: "code-mode session has too many tool subscriptions",
      });
      calls.stream.cancel();
      await until(() => {
        const { headers, done } = session.start(RPC.subscribeToToolCalls);
        return Promise.race([headers, done.then(() => false)]);
      });
    });

    it("ends a call, and its cell, at its grpc-timeout", async () => {
      const { session } = current;
      const request = encode(RPC.execute.input, session.execution({ source: FOREVER }));
      const prefix = Buffer.alloc(5);
      prefix.writeUInt32BE(request.length, 1);
      const client = http2.connect(host.url);
      const stream = client.request({ ...EXECUTE, "grpc-timeout": "300m" });
      const [trailers] = await once(
        stream.end(Buffer.concat([prefix, request])).resume(),
        "trailers",
      );
      client.destroy();
      assert.deepEqual(
        [Number(trailers["grpc-status"]), decodeURI(trailers["grpc-message"])],
        [status.CANCELLED, "Timeout expired"],
      );
      await session.events.find(({ cellClosed }) => cellClosed);
    });

    it("skips an unknown field in a raw request", async () => {
      const known = encode(RPC.execute.input, current.session.execution({ source: "text(1)" }));
      const { outcome } = await host.call(RPC.execute, Buffer.concat([known, UNKNOWN_FIELD]));
      assert.deepEqual(textsOf(outcome), ["1"]);
    });

    it("refuses an oversized message by its prefix, and survives a peer that is not HTTP", async () => {
      const client = http2.connect(host.url);
      const stream = client.request(EXECUTE);
      const prefix = Buffer.alloc(5);
      prefix.writeUInt32BE(MAX_MESSAGE_BYTES + 1, 1);
      stream.write(prefix);
      const [headers] = await once(stream, "response");
      client.destroy();
      assert.equal(Number(headers["grpc-status"]), status.OUT_OF_RANGE);

      const stranger = createConnection(Number(new URL(host.url).port), "127.0.0.1");
      await new Promise((resolve) =>
        stranger
          .on("error", () => {})
          .on("close", resolve)
          .end("\0".repeat(64))
          .resume(),
      );
      assert.deepEqual((await current.session.run({ source: "1" })).outcome.completed, {});
    });
  });

  describe("HTTP", () => {
    it("prints its address, and nothing else", () => {
      assert.match(host.stdout(), /^http:\/\/127\.0\.0\.1:[1-9]\d*\n$/);
    });

    for (const [path, expected] of [
      ["/healthz", 200],
      ["/other", 505],
    ]) {
      it(`answers GET ${path} over HTTP/1.1 with ${expected}`, async () => {
        const [response] = await once(get(host.url + path, { agent: false }), "response");
        assert.equal(response.resume().statusCode, expected);
      });
    }

    it("answers GET /healthz over HTTP/2", async () => {
      const client = http2.connect(host.url);
      const [headers] = await once(client.request({ ":path": "/healthz" }), "response");
      client.destroy();
      assert.equal(headers[":status"], 200);
    });

    it("refuses a call from a browser", async () => {
      using browser = connect(host.url, { origin: "http://localhost" });
      assert.equal((await browser.call(RPC.listVersions)).code, status.PERMISSION_DENIED);
    });
  });

  describe("references", () => {
    let trusted;
    let session;
    let referenceJson;
    before(async () => {
      trusted = connect(host.url, { authorization: `Bearer ${TOKEN}` });
      session = await trusted.open({}, RPC.openReference);
      referenceJson = JSON.stringify(scratch.program("job.mjs", "text(1)"));
    });
    after(() => trusted[Symbol.dispose]());

    it("lists its versions, and attests a run", async () => {
      assert.deepEqual(await trusted.call(RPC.listVersions), {
        versions: [VERSION, PROGRAM_VERSION],
      });
      assert.equal(
        categoryOf(await session.run({ referenceJson }, RPC.executeReference)),
        "completed",
      );
    });

    it("runs a program unless the client expects another version", async () => {
      const program = JSON.stringify(scratch.programOf({ "program.mjs": "text(1)" }));
      const run = (fields) =>
        session.run({ referenceJson: program, ...fields }, RPC.executeReference);
      assert.equal(categoryOf(await run({})), "completed");
      assert.equal(categoryOf(await run({ version: VERSION })), "invalid_request");
      assert.equal(categoryOf(await run({ version: PROGRAM_VERSION })), "completed");
    });

    for (const [name, headers] of [
      ["no token", {}],
      ["a wrong token", { authorization: `Bearer ${TOKEN}0` }],
    ]) {
      it(`serves none to a caller with ${name}, even one who knows a session's id`, async () => {
        using caller = connect(host.url, headers);
        assert.deepEqual(await caller.call(RPC.listVersions), {});
        assert.deepEqual(await caller.call(RPC.openReference), {
          code: status.PERMISSION_DENIED,
          details: "unavailable",
        });
        for (const [rpc, request] of [
          [RPC.executeReference, session.execution({ referenceJson })],
          [RPC.subscribeToToolCalls, { sessionId: session.id }],
          [RPC.terminate, { sessionId: session.id, cellId: "1" }],
          [RPC.closeSession, { sessionId: session.id }],
        ]) {
          const { code } = await caller.call(rpc, request);
          assert.ok([status.NOT_FOUND, status.PERMISSION_DENIED].includes(code), rpc.name);
        }
      });
    }

    it("starts no cell for the other kind of request", async () => {
      const raw = await trusted.open();
      for (const execute of [
        raw.execute({ referenceJson }, RPC.executeReference),
        session.execute({ source: "1" }),
      ]) {
        assert.ok((await execute.done).code > 0);
        assert.deepEqual(execute.all, []);
      }
    });

    it("refuses a later version", async () => {
      const later = { referenceJson: referenceJson.replace("reference-v1", "reference-v2") };
      for (const version of ["", VERSION.replace("v1", "v2")]) {
        const answer = await session.run({ ...later, version }, RPC.executeReference);
        assert.equal(categoryOf(answer), "unsupported_version");
      }
    });

    const tool = Buffer.concat([
      encode(RPC.execute.input.field.enabledTools.message, ECHO),
      UNKNOWN_FIELD,
    ]);
    for (const [name, extra] of [
      ["source", encode(RPC.execute.input, { source: "text(2)" })],
      ["an unknown field", UNKNOWN_FIELD],
      ["an unknown field in a tool", Buffer.of(0x2a, tool.length, ...tool)],
    ]) {
      it(`refuses ${name} beside a reference`, async () => {
        const known = encode(
          RPC.executeReference.input,
          session.execution({ referenceJson, enabledTools: [] }),
        );
        const answer = await trusted.call(RPC.executeReference, Buffer.concat([known, extra]));
        assert.deepEqual([categoryOf(answer), textsOf(answer.outcome)], ["invalid_request", []]);
      });
    }
  });
});
