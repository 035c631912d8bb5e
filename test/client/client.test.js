import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "sealrun/client";
import { connectRemote } from "../../dist/client/remote-host.js";
import { completeCell, mockFramedHost, mockGrpcHost } from "../support/hosts.js";
import { cli } from "../support/processes.js";
import { PROGRAM_VERSION, sha256, useScratch, VERSION } from "../support/scratch.js";

const REFERENCE = {
  version: VERSION,
  path: "job.mjs",
  byteCount: 1,
  sha256: sha256("1"),
  identity: "host-policy",
};
const HONEST = {
  version: VERSION,
  category: "completed",
  parserInputBytes: 1,
  parserInputSha256: sha256("1"),
  durationMs: 0,
};
const UNPARSED = { ...HONEST, parserInputBytes: 0, parserInputSha256: null };

const LIES = {
  "no attestation": [undefined, /missing/],
  "another digest": [{ ...HONEST, parserInputSha256: sha256("2") }, /does not match/],
  "another count": [{ ...HONEST, parserInputBytes: 2 }, /does not match/],
  "completion without a parse": [UNPARSED, /does not match/],
  "a refusal with a parse": [{ ...HONEST, category: "path_refused" }, /does not match/],
  "a category that the outcome denies": [{ ...HONEST, category: "timed_out" }, /contradicts/],
  "a sixth field": [{ ...HONEST, path: "job.mjs" }, /malformed/],
  "another version": [{ ...HONEST, version: "v2" }, /malformed/],
};

const PROGRAM = {
  version: PROGRAM_VERSION,
  name: "job",
  files: ["1", "22"].map((text) => ({ path: text, byteCount: text.length, sha256: sha256(text) })),
  grants: { tools: [] },
};
const parsedAs = (...texts) => ({
  ...HONEST,
  version: PROGRAM_VERSION,
  parserInputBytes: texts.join("").length,
  parserInputSha256: sha256(texts.map((text) => `${sha256(text)}\n`).join("")),
});

describe("the client", () => {
  const scratch = useScratch();

  for (const [protocol, mockHost] of Object.entries({
    "framed JSON": mockFramedHost,
    gRPC: mockGrpcHost,
  })) {
    describe(`with a mock host of ${protocol}`, () => {
      for (const [served, versions, category] of [
        ["does not know references", undefined, "unavailable"],
        ["serves no version", [], "unavailable"],
        [
          "serves only a later version",
          ["authenticated-source-reference-v2"],
          "unsupported_version",
        ],
      ]) {
        it(`sends no path to a host that ${served}, and still runs raw cells`, async () => {
          using mock = await mockHost({ versions });
          await using host = await connect(mock.target);
          const attestation = { ...UNPARSED, category };
          assert.deepEqual(await host.run(REFERENCE), {
            category,
            error: category,
            attestation,
            output: [],
            calls: {},
          });
          assert.equal((await host.runRaw("raw")).category, "completed");
          assert.deepEqual(mock.programs, ["raw"]);
        });
      }

      it("accepts an honest attestation from a host that serves a later version too", async () => {
        using mock = await mockHost({ versions: ["v2", VERSION], attestation: HONEST });
        await using host = await connect(mock.target);
        assert.deepEqual((await host.run(REFERENCE)).attestation, HONEST);
      });

      for (const [lie, [attestation, message]] of Object.entries(LIES)) {
        it(`takes ${lie} for an unknown outcome`, async () => {
          using mock = await mockHost({ versions: [VERSION], attestation });
          await using host = await connect(mock.target);
          await assert.rejects(host.run(REFERENCE), { code: "outcome_unknown", message });
        });
      }

      it("sends no program to a host that serves only source references", async () => {
        using mock = await mockHost({ versions: [VERSION], attestation: HONEST });
        await using host = await connect(mock.target);
        const { category, attestation } = await host.run(PROGRAM);
        assert.deepEqual(
          [category, attestation.version, mock.programs],
          ["unsupported_version", PROGRAM_VERSION, []],
        );
      });

      for (const [claim, attestation, expected] of [
        ["all its files", parsedAs("1", "22"), "completed"],
        ["its first file", parsedAs("1"), "outcome_unknown"],
        ["its files in another order", parsedAs("22", "1"), "outcome_unknown"],
        ["the other version", { ...parsedAs("1", "22"), version: VERSION }, "outcome_unknown"],
      ]) {
        it(`takes a program's completion with ${claim} for ${expected}`, async () => {
          using mock = await mockHost({ versions: [VERSION, PROGRAM_VERSION], attestation });
          await using host = await connect(mock.target);
          const ended = await host.run(PROGRAM).then(
            ({ category }) => category,
            ({ code }) => code,
          );
          assert.equal(ended, expected);
        });
      }

      it("does not retry a request that got no answer", async () => {
        using mock = await mockHost({ versions: [VERSION], isMute: true });
        await using host = await connect(mock.target);
        const session = host.openSession();
        await assert.rejects(session.run(REFERENCE), { code: "outcome_unknown" });
        await assert.rejects(session.run(REFERENCE), { code: "host_failure" });
        assert.equal(mock.programs.length, 1);
      });
    });
  }

  it("puts gRPC's streams in order for the delegate", async () => {
    async function play(streams) {
      const { session, calls, executionId } = streams;
      const call = (n) =>
        calls.write({
          executionId,
          invocationId: `i${n}`,
          runtimeToolCallId: `tool-${n}`,
          toolName: { name: "t" },
        });
      session.write({ event: { case: "toolCallCancelled", value: { invocationId: "i1" } } });
      await sleep(30);
      call(1);
      await sleep(30);
      completeCell({ ...streams, callsMade: 2n });
      await sleep(30);
      call(2);
    }
    using mock = await mockGrpcHost({ play });
    const remote = await connectRemote(mock.target);
    const heard = [];
    const tools = [{ name: "t", wireName: { name: "t" }, description: "", kind: "function" }];
    const delegate = {
      started: () => heard.push("started"),
      callTool: ({ id }) => heard.push(`call ${id}`),
      cancelTool: ({ id }) => heard.push(`cancel ${id}`),
      closed: () => heard.push("closed"),
    };
    await remote.openSession("raw").execute({ text: "", tools, yieldMs: 1000 }, delegate);
    await remote.close();
    assert.deepEqual(heard, ["started", "call 1", "cancel 1", "call 2", "cancel 2", "closed"]);
  });

  for (const protocol of ["framed", "grpc"]) {
    it(`reports a ${protocol} host that is missing, or exits at once, as a failure`, async () => {
      const failure = { code: "host_failure" };
      await assert.rejects(connect({ command: scratch.path("missing"), protocol }), failure);
      await assert.rejects(connect({ command: "true", protocol }), failure);
    });
  }

  it("refuses a bad target or token", async () => {
    const invalid = { code: "invalid_settings" };
    for (const url of ["", "127.0.0.1:1", "ftp://127.0.0.1:1", "grpc://127.0.0.1:1/path"]) {
      await assert.rejects(connect(url), invalid);
    }
    await assert.rejects(connect({ command: "true", protocol: "json" }), invalid);
    await assert.rejects(
      connect({ command: "true", protocol: "grpc" }, { token: "a\nb" }),
      invalid,
    );
  });

  it("exits run --host with 4, and no attestation, when the outcome is unknown", async () => {
    using mock = await mockFramedHost({ versions: [VERSION], isMute: true });
    const flags = ["--host", mock.target, "--json", "--attestation", scratch.path("evidence")];
    const { status, stdout } = await cli(["run", "-", ...flags], {
      input: JSON.stringify(REFERENCE),
    });
    assert.deepEqual([status, JSON.parse(stdout)], [4, { output: [], attestation: null }]);
    assert.equal(JSON.parse(scratch.read("evidence")).attestation, null);
  });

  it("refuses a setting beside --host, since the host would not honour it", async () => {
    using mock = await mockFramedHost({ versions: [VERSION] });
    const { status, stderr } = await cli(["run", "-", "--host", mock.target, "--timeout-ms", "5"]);
    assert.deepEqual([status, mock.programs], [2, []]);
    assert.match(stderr, /--timeout-ms cannot be used with --host/);
  });
});
