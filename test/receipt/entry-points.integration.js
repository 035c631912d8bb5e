import assert from "node:assert/strict";
import * as fs from "node:fs";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { connect } from "../../dist/client/index.js";
import { connectRemote } from "../../dist/client/remote-host.js";
import { createRuntime } from "../../dist/index.js";
import { hostOn, STDIO_TRANSPORTS, TRANSPORTS } from "../support/hosts.js";
import { cutAfter, linesOf } from "../support/journals.js";
import { CLI, cli, endLines, jsonLines, start, startCli, until } from "../support/processes.js";
import {
  cosignIn,
  KEY_TYPES,
  makeKeys,
  openReceipt,
  saltedDigest,
  withEdit,
} from "../support/receipts.js";
import { need } from "../support/requirements.js";
import { sha256, useScratch } from "../support/scratch.js";

describe("receipts", () => {
  const scratch = useScratch();
  let keys;
  before(() => (keys = makeKeys(scratch, "signer")));
  const pin = (name, source) =>
    scratch.write(`${name}.ref`, JSON.stringify(scratch.program(`${name}.mjs`, source)));
  const sealrun = (...args) => cli(args, { cwd: scratch.root });
  const runArgs = (name, key = keys.key) => [
    "run",
    `${name}.ref`,
    "--root",
    ".",
    "--signing-key",
    key,
    "--receipt",
    `${name}.receipt`,
  ];
  const receiptIn = (name) => JSON.parse(scratch.read(name));

  function expect({ status, stderr }, expected, words = /^/) {
    assert.equal(status, expected, stderr);
    assert.match(stderr, words);
  }

  for (const [name, type] of Object.entries(KEY_TYPES)) {
    it(`are verified by stock cosign and by verify-receipt, with ${name}`, async function () {
      need(this, "cosign");
      const [own, other] = [makeKeys(scratch, "own", type), makeKeys(scratch, "other", type)];
      const cosign = (...args) => cosignIn(scratch.root, ...args);
      const verify = (pub, ...args) => sealrun("verify-receipt", ...args, "--key", pub);
      pin("good", "text(1)");
      pin("bad", "throw 1");
      expect(await sealrun(...runArgs("good", own.key)), 0);
      expect(await sealrun(...runArgs("bad", own.key)), 1);
      const edited = withEdit(
        receiptIn("good.receipt"),
        ({ predicate }) => (predicate.nonce = "x"),
      );
      scratch.write("edited.receipt", JSON.stringify(edited));
      scratch.write("changed.mjs", "text(2)");

      expect(await cosign(own.pub, "good.receipt", "good.mjs"), 0, /Verified OK/);
      expect(await cosign(own.pub, "good.receipt", "changed.mjs"), 1, /no matching subject/);
      expect(await cosign(own.pub, "bad.receipt", "bad.mjs"), 1, /no matching subject/);
      expect(await cosign(own.pub, "edited.receipt", "good.mjs"), 1, /signatures do not match/);
      expect(await cosign(other.pub, "good.receipt", "good.mjs"), 1, /signatures do not match/);

      const verified = await verify(own.pub, "good.receipt", "--reference", "good.ref");
      expect(verified, 0);
      assert.deepEqual(JSON.parse(verified.stdout), openReceipt(receiptIn("good.receipt"), own));
      expect(
        await verify(own.pub, "good.receipt", "--reference", "bad.ref"),
        3,
        /another reference/,
      );
      expect(await verify(own.pub, "bad.receipt"), 1, /ended as runtime_error/);
      expect(await verify(own.pub, "edited.receipt"), 3, /was changed/);
      expect(await verify(other.pub, "good.receipt"), 3, /another key/);
    });
  }

  it("give a run one id, cover its journal, and do not outlast a killed run", async () => {
    pin("job", 'text("up"); await new Promise((done) => setTimeout(done, load("ms")));');
    expect(await sealrun(...runArgs("job"), "--journal", "one", "--attestation", "line"), 0);
    const [line] = jsonLines(scratch.read("line"));
    assert.deepEqual(line.receipt, receiptIn("job.receipt"));
    const { runId } = linesOf(scratch.path("one"))[0];
    assert.deepEqual([line.runId, openReceipt(line.receipt, keys).predicate.runId], [runId, runId]);
    const verify = (journal) =>
      sealrun("verify-receipt", "job.receipt", "--key", keys.pub, "--journal", journal);
    expect(await verify("one"), 0, /^$/);
    expect(await verify(cutAfter(scratch.path("one"), 1)), 3, /not the whole journal/);

    const args = [...runArgs("job"), "--journal", "two", "--store", "ms=2000"];
    const run = startCli(args, { cwd: scratch.root });
    await until(() => run.printed.stdout.includes("up"));
    run.child.kill("SIGKILL");
    await run.done;
    expect(await verify("two"), 3, /it is empty/);
    assert.equal(scratch.read("job.receipt.salts"), "");

    expect(await sealrun("resume", "two", ...runArgs("job").slice(2)), 0);
    assert.equal(openReceipt(receiptIn("job.receipt"), keys).predicate.isResumed, true);
    expect(await verify("two"), 0);
    expect(await verify("one"), 3);
  });

  it("refuse a completed run's journal with anything added", async () => {
    pin("job", "text(1)");
    expect(await sealrun(...runArgs("job"), "--journal", "whole"), 0);
    const body = '{"type":"resumed","at":1,"runId":"x"';
    const hash = sha256(linesOf(scratch.path("whole")).at(-1).hash + body);
    const line = `${body},"hash":"${hash}"}`;
    for (const added of [`${line}\n`, line, body, " ", "\n"]) {
      const journal = scratch.write("longer", scratch.read("whole") + added);
      const args = ["job.receipt", "--key", keys.pub, "--journal", journal];
      const result = await sealrun("verify-receipt", ...args);
      expect(result, 3, added === "\n" ? /is damaged/ : /after the end of its run/);
      assert.equal(result.stdout, "");
    }
  });

  it("are read in either alphabet of base64, padded or not, and in nothing else", async () => {
    const job = scratch.program("quiet.mjs", "1");
    await using runtime = createRuntime({ root: scratch.root, signingKey: keys.key });
    // At any offset, these encode to both of the characters in which the alphabets differ.
    const { receipt } = await runtime.run(job, { receipt: { nonce: "???~~~???~~~" } });
    const verify = (encode) => {
      const signatures = [{ sig: encode(receipt.signatures[0].sig) }];
      const recoded = { ...receipt, payload: encode(receipt.payload), signatures };
      const file = scratch.write("recoded", JSON.stringify(recoded));
      return sealrun("verify-receipt", file, "--key", keys.pub);
    };
    const urlSafe = (text) => text.replaceAll("+", "-").replaceAll("/", "_");
    const bare = (text) => text.replaceAll("=", "");
    for (const encode of [urlSafe, bare, (text) => bare(urlSafe(text))]) {
      expect(await verify(encode), 0);
      openReceipt({ ...receipt, payload: encode(receipt.payload) }, keys);
    }
    const mixed = (text) => text.replace("+", "-");
    const halfPadded = (text) => text.replace("==", "=");
    for (const encode of [mixed, halfPadded, (text) => `${text}=`, (text) => ` ${text}`]) {
      expect(await verify(encode), 3, /must be base64/);
    }
  });

  it("leave their salts in a file that only the owner can read", async () => {
    pin("job", "text(1)");
    const file = scratch.write(
      "job.receipt.salts",
      '{"input":"","store":"","output":"","target":""}',
      0o644,
    );
    expect(await sealrun(...runArgs("job"), "--store", "input=7", "--attestation", "salted"), 0);
    assert.equal(fs.statSync(file).mode & 0o777, 0o600);
    const [receipt, salts] = [receiptIn("job.receipt"), receiptIn("job.receipt.salts")];
    assert.deepEqual(Object.keys(receipt), ["payloadType", "payload", "signatures"]);
    assert.equal(openReceipt(receipt, keys).predicate.inputSha256, saltedDigest(salts.input, "7"));
    assert.deepEqual(jsonLines(scratch.read("salted"))[0].salts, salts);
    expect(await sealrun(...runArgs("job"), "--input", file), 2, /it has another use/);
    assert.deepEqual(receiptIn("job.receipt.salts"), salts);
  });

  it("leave their salts on stderr if they go to a pipe", async () => {
    pin("job", "1");
    const args = [process.execPath, CLI, ...runArgs("job").slice(0, -1), "/dev/stdout"];
    const piped = ["-c", '"$@" | cat', "sh", ...args];
    const { stdout, stderr } = await start("sh", piped, { cwd: scratch.root }).done;
    const salts = JSON.parse(/salts are (.*)/.exec(stderr)[1]);
    const { outputSha256 } = openReceipt(JSON.parse(stdout), keys).predicate;
    assert.equal(outputSha256, saltedDigest(salts.output, "[]"));
  });

  it("outlive a retry that is refused because the journal exists", async () => {
    pin("job", "text(1)");
    const args = [...runArgs("job"), "--journal", "retried", "--attestation", "retried.log"];
    expect(await sealrun(...args), 0);
    const kept = () =>
      ["job.receipt", "job.receipt.salts", "retried.log"].map((name) => scratch.read(name));
    const first = kept();
    expect(await sealrun(...args), 2, /already exists/);
    expect(await sealrun(...args.with(args.indexOf("--journal") + 1, "")), 2, /name is empty/);
    assert.deepEqual(kept(), first);
  });

  it("take the key from the settings file, and never overwrite it", async () => {
    pin("job", "text(1)");
    const config = scratch.write("etc/settings.toml", 'root = ".."\nsigningKey = "../signer.key"');
    const run = (...flags) => sealrun("run", "job.ref", "--config", config, ...flags);
    expect(await run("--receipt", "job.receipt"), 0);
    openReceipt(receiptIn("job.receipt"), keys);
    expect(await run("--receipt", keys.key), 2, /was left alone/);
    expect(await run("--attestation", keys.key), 2, /was left alone/);
    assert.equal(scratch.read("signer.key"), keys.pem);
    expect(await run("--signing-key", keys.key), 2, /needs --receipt/);
    expect(
      await sealrun("run", "job.ref", "--root", ".", "--receipt", "r"),
      2,
      /needs --signing-key/,
    );
  });

  for (const transport of TRANSPORTS) {
    it(`go to a client that asks, and into the evidence, over ${transport.name}`, async () => {
      const evidence = scratch.write("evidence", "");
      const source = 'text("a\\ud800"); yield_control(); await tools.wait(); text(load("input"));';
      const job = scratch.program("slow.mjs", source);
      let calls = 0;
      const tools = { wait: () => ++calls };
      await using stack = new AsyncDisposableStack();
      async function open(flags) {
        const { target, token, stop } = await hostOn(transport, scratch, flags);
        stack.defer(stop);
        return stack.use(await connect(target, { token, tools }));
      }
      await assert.rejects((await open([])).run(job, { receipt: true }), { code: "unavailable" });
      assert.equal(calls, 0);

      const host = await open(["--signing-key", keys.key, "--evidence", evidence]);
      const asked = await host.run(job, {
        receipt: { nonce: "n" },
        store: { input: { b: 1, a: 2 } },
      });
      const unasked = await host.run(job);
      const controller = new AbortController();
      const wait = () => new Promise(() => controller.abort());
      const cancelled = await host.run(job, {
        receipt: true,
        signal: controller.signal,
        tools: { wait },
      });
      assert.ok(!("receipt" in unasked) && !("salts" in unasked));
      const lines = endLines(scratch.read("evidence"));
      assert.deepEqual([lines[0].receipt, lines[2].receipt], [asked.receipt, cancelled.receipt]);
      assert.equal(lines[0].runId, asked.runId);
      assert.deepEqual([lines[0].salts, lines[2].salts], [asked.salts, cancelled.salts]);
      assert.deepEqual(
        lines.map(({ receipt }) => openReceipt(receipt, keys).predicate.storeSha256),
        lines.map(({ salts }) => saltedDigest(salts.store, "{}")),
      );
      assert.deepEqual(
        lines.map(({ receipt, runId }) => {
          const { predicate } = openReceipt(receipt, keys);
          return [predicate.runId === runId, predicate.nonce, predicate.attestation.category];
        }),
        [
          [true, "n", "completed"],
          [true, null, "completed"],
          [true, null, "cancelled"],
        ],
      );
    });
  }

  for (const transport of STDIO_TRANSPORTS) {
    it(`are declined by the host itself if the request is wrong, over ${transport.name}`, async () => {
      const program = JSON.stringify(scratch.program("quiet.mjs", "1"));
      const cases = [
        [[], {}],
        [["--signing-key", keys.key], { nonce: "two words" }],
      ];
      for (const [flags, wantsReceipt] of cases) {
        const evidence = crypto.randomUUID();
        const logging = ["--evidence", scratch.path(evidence)];
        const { target } = await hostOn(transport, scratch, [...flags, ...logging]);
        // The bare session leaves out the checks that the client's own makes first.
        const remote = await connectRemote(target);
        const request = { text: program, tools: [], yieldMs: 1000, wantsReceipt };
        const running = remote
          .openSession("reference")
          .execute(request, { started() {}, closed() {} });
        await assert.rejects(running).finally(() => remote.close());
        assert.equal(scratch.read(evidence), "");
      }
    });
  }

  it("go into the evidence of sealrun mcp", async () => {
    const program = scratch.write(
      "job.json",
      JSON.stringify(scratch.programOf({ "m.mjs": "text(1)" }, { description: "A job" })),
    );
    const flags = [
      "--root",
      scratch.root,
      "--signing-key",
      keys.key,
      "--evidence",
      scratch.path("mcp-lines"),
    ];
    const client = new Client({ name: "test", version: "1" });
    await client.connect(
      new StdioClientTransport({
        command: process.execPath,
        args: [CLI, "mcp", program, ...flags],
      }),
    );
    await client.callTool({ name: "job", arguments: {} }).finally(() => client.close());
    const [{ receipt, salts, programDigest }] = endLines(scratch.read("mcp-lines"));
    const { subject, predicate } = openReceipt(receipt, keys);
    assert.equal(subject[0].digest.sha256, programDigest);
    assert.equal(predicate.storeSha256, saltedDigest(salts.store, "{}"));
  });
});
