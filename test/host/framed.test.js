import assert from "node:assert/strict";
import { once } from "node:events";
import { get } from "node:http";
import { isAlive, start, templatesOf, until, workersOf } from "../support/processes.js";
import { PROGRAM_VERSION, useScratch, VERSION } from "../support/scratch.js";
import { frame, hello, ok, overStdio, overWebSocket, prefix } from "../support/wire-framed.js";
import {
  assertStaysFlat,
  FLOOD,
  FOREVER,
  HOST,
  listen,
  MAX_MESSAGE_BYTES,
  THOUSAND_CALLS,
} from "../support/wire.js";

const LIMITS = "session-cell-execution-resource-limits";
const VERSIONS = "sealrun-reference-versions";
const REFERENCE_HELLO = { requiredCapabilities: [VERSION], optionalCapabilities: [VERSIONS] };
const TOKEN = "0123456789abcdef0123456789abcdef";
const AUTHORIZED = { authorization: `Bearer ${TOKEN}` };

const error = (message) => ({ status: "error", message });
const items = (...texts) => texts.map((text) => ({ type: "input_text", text }));
const result = (cell_id, ...texts) => ({
  Result: { cell_id, content_items: items(...texts), error_text: null },
});
const waited = (outcome) => ok({ type: "wait/completed", outcome });
const request = (fields, id = 1) => ({ type: "operation/request", id, request: fields });
const open = (fields, id) => request({ method: "session/open", sessionId: "s", ...fields }, id);
const openText = (from, to) => frame(JSON.stringify(open()).replace(from, to));

async function greeted(peer, fields) {
  assert.equal((await peer.greet(fields)).type, "connection/ready");
  return peer;
}

/** What holds on either transport. `connect` gives a peer that has shaken hands. */
function describeOperations(connect) {
  let peer;
  let session;
  before(async () => (peer = await connect()));
  after(() => peer.stop());
  beforeEach(async () => {
    session = await peer.open();
    peer.all.length = 0;
  });
  afterEach(() => session.shutDown());
  const order = () => peer.all.map(({ type }) => type);

  it("starts a cell, calls a tool, gives the result and closes, in that order", async () => {
    const id = session.execute({ source: "text(await tools.echo({ b: 1, a: 2 }))" });
    const call = await session.find("delegate/request");
    peer.answer(call.id, { type: "tool/result", result: { z: 1, y: 2 } });
    await session.find("cell/closed");
    const invocation = {
      cell_id: "1",
      runtime_tool_call_id: "tool-1",
      tool_name: { name: "echo", namespace: null },
      tool_kind: "function",
      input: { b: 1, a: 2 },
    };
    assert.deepEqual(peer.all, [
      { type: "operation/response", id, result: ok({ type: "execution/started", cellId: "1" }) },
      {
        type: "delegate/request",
        id: call.id,
        sessionId: session.id,
        request: { type: "tool/invoke", invocation },
      },
      { type: "execute/initialResponse", id, result: ok(result("1", '{"z":1,"y":2}')) },
      { type: "cell/closed", sessionId: session.id, cellId: "1" },
    ]);
  });

  it("carries 1,000 calls at once", async () => {
    const id = session.execute({ source: THOUSAND_CALLS });
    await session.find("delegate/request", (m) => m.request.invocation.input.n === 999);
    for (const call of peer.all.slice(1).toReversed()) {
      peer.answer(call.id, { type: "tool/result", result: call.request.invocation.input });
    }
    assert.deepEqual(await session.outcomeOf(id), result("1", "1000"));
  });

  it("cancels an unanswered call before the result", async () => {
    await session.run({ source: "tools.echo(1); await new Promise((r) => setTimeout(r, 20))" });
    assert.deepEqual(order().slice(1, 4), [
      "delegate/request",
      "delegate/cancel",
      "execute/initialResponse",
    ]);
  });

  it("holds a result back until its notification is answered", async () => {
    const id = session.execute({ source: "notify('hi')" });
    const { id: noteId, request: note } = await session.find("delegate/request");
    assert.deepEqual(note, { type: "notification/send", callId: "call", cellId: "1", text: "hi" });
    await session.run({ source: "1" });
    assert.equal(order().filter((type) => type === "execute/initialResponse").length, 1);
    peer.answer(noteId, { type: "notification/delivered" });
    assert.deepEqual(await session.outcomeOf(id), result("1"));
  });

  for (const [reply, message] of [
    [error("denied"), "denied"],
    [ok({ type: "notification/delivered" }), "code-mode client returned an invalid tool result"],
  ]) {
    it(`rejects a call with "${message}"`, async () => {
      const id = session.execute({ source: "await tools.echo().catch((e) => text(String(e)))" });
      const call = await session.find("delegate/request");
      peer.send({ type: "delegate/response", id: call.id, result: reply });
      assert.deepEqual(await session.outcomeOf(id), result("1", message));
    });
  }

  it("allows one observer, and frees its place when the wait is cancelled", async () => {
    await session.run({ source: FOREVER, yield_time_ms: 0 });
    const id = session.wait("1");
    assert.deepEqual(
      await peer.resultOf(session.wait("1")),
      error("exec cell 1 already has an active observer"),
    );
    peer.send({ type: "operation/cancel", id });
    assert.deepEqual(await peer.resultOf(id), error("code-mode request cancelled"));
    const LiveCell = { Yielded: { cell_id: "1", content_items: [] } };
    assert.deepEqual(await peer.resultOf(session.wait("1", 0)), waited({ LiveCell }));
  });

  it("tells both the observer and the caller of a termination", async () => {
    const id = session.execute({ source: "for (;;);" });
    await peer.resultOf(id);
    const LiveCell = { Terminated: { cell_id: "1", content_items: [] } };
    assert.deepEqual(
      await peer.resultOf(session.ask("session/terminate", { cellId: "1" })),
      waited({ LiveCell }),
    );
    assert.deepEqual(await session.outcomeOf(id), LiveCell);
  });

  it("winds up every cell before it confirms a shutdown", async () => {
    const id = session.execute({ source: "await tools.echo()" });
    await session.find("delegate/request");
    assert.deepEqual(
      await session.shutDown(),
      ok({ type: "session/closed", sessionId: session.id }),
    );
    assert.deepEqual(order().slice(2), [
      "delegate/cancel",
      "execute/initialResponse",
      "cell/closed",
      "operation/response",
    ]);
    assert.ok((await session.outcomeOf(id)).Terminated);
    assert.deepEqual(
      await peer.request("session/open", session.id),
      error(`code-mode session ID \`${session.id}\` was reused`),
    );
  });

  it("caps the yield time for a session that asks", async () => {
    const capped = await peer.open({ cellExecutionLimits: { maxYieldTimeMs: 1 } });
    assert.ok((await capped.run({ source: FOREVER })).Yielded);
    await capped.shutDown();
  });

  it("answers mistakes with errors, ignores unknown ids, and goes on", async () => {
    peer.send({ type: "operation/cancel", id: -7 });
    peer.answer(-7, { type: "notification/delivered" });
    const MissingCell = {
      Result: { cell_id: "99", content_items: [], error_text: "exec cell 99 not found" },
    };
    for (const [id, expected] of [
      [
        session.ask("session/open"),
        error(`code-mode session ID \`${session.id}\` is already open`),
      ],
      [peer.ask("session/shutdown", "zz"), error("unknown code-mode session zz")],
      [peer.ask("session/terminate", "zz", { cellId: "1" }), error("unknown code-mode session zz")],
      [
        session.execute({ source: "1", max_output_tokens: -1 }),
        error("invalid code-mode execute request: out of range integral type conversion attempted"),
      ],
      [session.wait("99"), waited({ MissingCell })],
      [session.ask("session/terminate", { cellId: "99" }), waited({ MissingCell })],
    ]) {
      assert.deepEqual(await peer.resultOf(id), expected);
    }
    assert.deepEqual(await session.run({ source: "text('\\ud800')" }), result("1", "\ufffd"));
  });
}

async function assertBackPressure(peer) {
  const session = await peer.open();
  await session.run({ source: "1" });
  await assertStaysFlat(peer.pid, peer.input, () => session.execute({ source: FLOOD.source }));
}

describe("the host, over framed JSON on stdio", () => {
  const scratch = useScratch();

  describeOperations(() => greeted(overStdio()));

  it("exits with 0 at the end of input, and takes a busy worker with it", async () => {
    await using peer = await greeted(overStdio());
    await (await peer.open()).run({ source: "yield_control(); for (;;);" });
    const processes = [...templatesOf(peer.pid), ...workersOf(peer.pid)];
    assert.ok(processes.length >= 2);
    peer.child.stdin.end();
    assert.deepEqual(await peer.exited, { status: 0, stderr: "" });
    await until(() => !processes.some(isAlive));
  });

  it("exits with 0 after rejecting a reference client when it has no root", async () => {
    await using peer = overStdio();
    const reason = {
      type: "missingRequiredCapability",
      capability: VERSION,
      referenceVersions: [],
    };
    assert.deepEqual(await peer.greet(REFERENCE_HELLO), { type: "connection/rejected", reason });
    assert.equal((await peer.exited).status, 0);
  });

  for (const [name, send] of Object.entries({
    "an oversized prefix, without waiting for the rest": (stdin) =>
      stdin.write(prefix(MAX_MESSAGE_BYTES + 1)),
    "input that ends inside a frame": (stdin) => stdin.end(frame(open()).subarray(0, 9)),
  })) {
    it(`exits with 1 and no reply on ${name}`, async () => {
      await using peer = await greeted(overStdio());
      send(peer.child.stdin);
      const { status, stderr } = await peer.exited;
      assert.deepEqual([status, peer.all.length], [1, 1]);
      assert.match(stderr, /\S/);
    });
  }

  it("sends durations to any client under --send-duration, and heeds --cells", async () => {
    await using peer = await greeted(overStdio(["--send-duration", "--cells", "1"]));
    const session = await peer.open();
    const { Yielded } = await session.run({ source: FOREVER, yield_time_ms: 0 });
    assert.ok(Number.isInteger(Yielded.code_mode_host_duration_ns));
    assert.deepEqual(
      await peer.resultOf(session.execute({ source: "1" })),
      error("code-mode host has too many active cells"),
    );
  });

  it("runs references with no token, and no raw source, under --reference-only", async () => {
    const reference = JSON.stringify(scratch.program("job.mjs", "text(1)"));
    const config = scratch.write("sealrun.toml", `root = ${JSON.stringify(scratch.root)}`);
    await using peer = await greeted(
      overStdio(["--config", config, "--reference-only"]),
      REFERENCE_HELLO,
    );
    assert.equal((await peer.request("session/open", "raw")).status, "error");
    const { Result } = await (await peer.open({}, "reference/open")).run({ reference });
    assert.equal(Result.attestation.category, "completed");
  });

  it("does not grow while the client is not reading", async () => {
    await using peer = await greeted(overStdio(FLOOD.args));
    await assertBackPressure(peer);
  });
});

describe("the host, over WebSocket", () => {
  const scratch = useScratch();
  let host;
  before(async () => {
    const token = scratch.write("token", `${TOKEN}\n`, 0o600);
    host = await listen("ws", ["--root", scratch.root, "--token-file", token, ...FLOOD.args]);
  });
  after(() => host.stop());
  const connect = async (fields, headers) => greeted(await overWebSocket(host, headers), fields);

  describeOperations(connect);

  it("prints its address, and nothing else", () => {
    assert.match(host.stdout(), /^ws:\/\/127\.0\.0\.1:[1-9]\d*\n$/);
  });

  for (const [path, headers, status] of [
    ["/readyz", {}, 200],
    ["/", {}, 400],
    ["/other", {}, 404],
    ["/readyz", { origin: "http://localhost" }, 403],
  ]) {
    it(`answers GET ${path} ${JSON.stringify(headers)} with ${status}`, async () => {
      const [response] = await once(
        get(host.url.replace("ws", "http") + path, { headers, agent: false }),
        "response",
      );
      assert.equal(response.resume().statusCode, status);
    });
  }

  it("refuses an upgrade from a browser, or on another path", async () => {
    await assert.rejects(overWebSocket(host, { ...AUTHORIZED, origin: "null" }), /403/);
    await assert.rejects(overWebSocket({ url: `${host.url}/bulk/x` }), /404/);
  });

  it("grants only the capabilities that it has, sorted", async () => {
    await using peer = await overWebSocket(host);
    const optionalCapabilities = [
      "yield-observation",
      "dual-websocket-v1",
      "bounded-output-v1",
      LIMITS,
    ];
    assert.deepEqual(await peer.greet({ supportedVersions: [2, 1], optionalCapabilities }), {
      type: "connection/ready",
      selectedVersion: 1,
      capabilities: [LIMITS, "yield-observation"],
    });
  });

  const V2 = VERSION.replace("v1", "v2");
  const missing = (capability, referenceVersions) => ({
    type: "missingRequiredCapability",
    capability,
    ...(referenceVersions && { referenceVersions }),
  });
  for (const [name, first, reason, headers] of [
    [
      "another protocol version",
      hello({ supportedVersions: [2] }),
      { type: "noCompatibleVersion", supportedVersions: [1] },
    ],
    ["an unknown capability", hello({ requiredCapabilities: ["zzz"] }), missing("zzz")],
    [
      "a request before the hello",
      open(),
      { type: "invalidHello", message: "first message must be connection/hello" },
    ],
    ["references without a token", hello(REFERENCE_HELLO), missing(VERSION, [])],
    [
      "references with a wrong token",
      hello(REFERENCE_HELLO),
      missing(VERSION, []),
      { authorization: `Bearer ${TOKEN}0` },
    ],
    [
      "a later contract, and lists its own",
      hello({ ...REFERENCE_HELLO, requiredCapabilities: [V2] }),
      missing(V2, [VERSION, PROGRAM_VERSION]),
      AUTHORIZED,
    ],
  ]) {
    it(`rejects ${name}`, async () => {
      const peer = await overWebSocket(host, headers);
      peer.send(first);
      await peer.closed;
      assert.deepEqual(peer.all, [{ type: "connection/rejected", reason }]);
    });
  }

  it("yields on request, with durations, for a client that offers to ask", async () => {
    await using peer = await connect({ optionalCapabilities: ["yield-observation"] });
    const session = await peer.open();
    const id = session.execute({ source: FOREVER });
    peer.send({ type: "operation/yield", id });
    const { Yielded } = await session.outcomeOf(id);
    const waitId = session.wait("1");
    peer.send({ type: "operation/yield", id: waitId });
    const { LiveCell } = (await peer.resultOf(waitId)).value.outcome;
    const { MissingCell } = (await peer.resultOf(session.wait("9"))).value.outcome;
    for (const outcome of [Yielded, LiveCell.Yielded, MissingCell.Result]) {
      assert.ok(Number.isInteger(outcome.code_mode_host_duration_ns));
    }
  });

  it("keeps raw source and references apart", async () => {
    await using peer = await connect(REFERENCE_HELLO, AUTHORIZED);
    const [raw, sealed] = [await peer.open(), await peer.open({}, "reference/open")];
    const reference = JSON.stringify(scratch.program("job.mjs", "text(1)"));
    for (const id of [
      raw.execute({ reference }, "reference/execute"),
      sealed.execute({ source: "1" }, "session/execute"),
    ]) {
      assert.equal((await peer.resultOf(id)).status, "error");
    }
    for (const [fields, category, output] of [
      [{ reference }, "completed", items("1")],
      [{ reference, source: "text(2)" }, "invalid_request", []],
      [{ reference, source: null }, "invalid_request", []],
      [{ reference: reference.replace(VERSION, V2) }, "unsupported_version", []],
    ]) {
      const { Result } = await sealed.run(fields);
      assert.deepEqual([Result.attestation.category, Result.content_items], [category, output]);
    }
  });

  it("serves every version to a client that negotiated any", async () => {
    const reference = JSON.stringify(scratch.programOf({ "job.mjs": "text(1)" }));
    for (const version of [VERSION, PROGRAM_VERSION]) {
      await using peer = await connect({ requiredCapabilities: [version] }, AUTHORIZED);
      const { Result } = await (await peer.open({}, "reference/open")).run({ reference });
      assert.deepEqual(
        [Result.attestation.version, Result.content_items],
        [PROGRAM_VERSION, items("1")],
      );
    }
  });

  it("keeps sessions to their connection", async () => {
    await using owner = await connect();
    await using other = await connect();
    const { id } = await owner.open();
    assert.deepEqual(
      await other.request("session/shutdown", id),
      error(`unknown code-mode session ${id}`),
    );
  });

  describe("drops only the connection that sends", () => {
    let bystander;
    before(async () => (bystander = await (await connect()).open()));
    after(() => bystander.peer.stop());
    const deep = "[".repeat(100_000) + "]".repeat(100_000);

    for (const [name, ...messages] of [
      ["an unknown field", frame(open({ x: 1 }))],
      ["an unknown type", frame({ type: "x" })],
      ["an unknown method", frame(open({ method: "x" }))],
      ["a reference method that was not negotiated", frame(open({ method: "reference/open" }))],
      ["a repeated key", openText('"id":1', "$&,$&")],
      ["a missing field", frame(open({ sessionId: undefined }))],
      ["an id as a string", frame(open({}, "7"))],
      ["an id past 64 bits", openText(":1", `:${2n ** 63n}`)],
      ["a blank session id", frame(open({ sessionId: " " }))],
      ["a lone surrogate", frame(open({ sessionId: "\ud800" }))],
      ["bad UTF-8", frame(Buffer.from(JSON.stringify(open({ sessionId: "é" })), "latin1"))],
      ["bad JSON", frame("{x")],
      ["an empty frame", frame("")],
      ["deep nesting", frame(deep)],
      [
        "a deep payload",
        frame(
          `{"type":"delegate/response","id":1,"result":{"status":"ok","value":{"type":"tool/result","result":${deep}}}}`,
        ),
      ],
      ["a second hello", frame(hello())],
      ["a used request id", frame(open()), frame(open({ sessionId: "t" }))],
      ["a text message", frame(open()).toString()],
      ["no prefix", Buffer.of(1)],
      ["two frames in one message", Buffer.concat([frame(open()), frame(open({}, 2))])],
      ["an oversized prefix", prefix(MAX_MESSAGE_BYTES + 1)],
    ]) {
      it(name, async () => {
        const peer = await connect();
        for (const message of messages) peer.write(message);
        await peer.closed;
        assert.ok(peer.all.length <= messages.length, "the last message was answered");
        assert.equal((await bystander.run({ source: "1" })).Result.error_text, null);
      });
    }

    it("an oversized message", async () => {
      const peer = await connect();
      peer.write(frame(JSON.stringify(open()).padEnd(MAX_MESSAGE_BYTES + 1)));
      await peer.closed;
      assert.equal(peer.all.length, 1);
      assert.equal((await bystander.run({ source: "1" })).Result.error_text, null);
    });
  });

  it("does not grow while a client is not reading", async () => {
    await using peer = await connect();
    await assertBackPressure(peer);
  });
});

describe("the host's --listen", () => {
  for (const [url, reason] of [
    ["ws://0.0.0.0:0", /loopback/],
    ["grpc://[::]:0", /loopback/],
    ["ws://localhost:0", /IP:PORT/],
    ["http://127.0.0.1:0", /IP:PORT/],
  ]) {
    it(`refuses ${url}`, async () => {
      const { status, stdout, stderr } = await start(HOST, ["--listen", url], { timeout: 10_000 })
        .done;
      assert.ok(status > 0);
      assert.equal(stdout, "");
      assert.match(stderr, reason);
    });
  }
});
