// What balancers and operators are told, with curl and grpc-js as the clients.
import assert from "node:assert/strict";
import { mkdirSync, renameSync, rmdirSync, symlinkSync } from "node:fs";
import { basename } from "node:path";
import { Client, credentials, Metadata, status } from "@grpc/grpc-js";
import { connect } from "sealrun/client";
import { makeCertificate } from "../support/certificates.js";
import { CLI, jsonLines, start, templatesOf, until } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";
import { startService, TOKEN } from "../support/service.js";

// Messages are written out by hand, so that the host's own .proto file is under test too.
const [SERVING, NOT_SERVING, SERVICE_UNKNOWN] = ["0801", "0802", "0803"];
const encode = (name) => Buffer.from([0x0a, name.length, ...Buffer.from(name)]);
const toHex = (bytes) => bytes.toString("hex");

function healthClient({ port }, ca) {
  const client = new Client(`localhost:${port}`, credentials.createSsl(Buffer.from(ca)), {
    "grpc.enable_http_proxy": 0,
    "grpc.use_local_subchannel_pool": 1,
  });
  return {
    check: (name, serialize = encode) =>
      new Promise((resolve) => {
        client.makeUnaryRequest(
          "/grpc.health.v1.Health/Check",
          serialize,
          toHex,
          name,
          (error, reply) => resolve(error?.code ?? reply),
        );
      }),
    watch(name, headers = {}) {
      const heard = [];
      client
        .makeServerStreamRequest(
          "/grpc.health.v1.Health/Watch",
          encode,
          toHex,
          name,
          Metadata.fromHttp2Headers(headers),
        )
        .on("data", (reply) => heard.push(reply))
        .on("error", ({ code }) => heard.push(code));
      return heard;
    },
    [Symbol.dispose]: () => client.close(),
  };
}

async function curl({ port }, path, ...flags) {
  const quiet = ["-q", "-s", "--noproxy", "*", "-o", "/dev/null", "-w", "%{http_code}"];
  const { stdout } = await start("curl", [...quiet, ...flags, `http://127.0.0.1:${port}${path}`])
    .done;
  return Number(stdout);
}

/** The log after its first line, once it has `count` more. */
async function logOf({ printed }, count) {
  await until(() => printed.stderr.split("\n").length > count + 1);
  return jsonLines(printed.stderr)
    .slice(1)
    .map(({ msg, reason }) => (reason ? `${msg}: ${reason}` : msg));
}

describe("a listener's readiness", () => {
  const scratch = useScratch();
  let roots = 0;
  before(() => scratch.write("token", TOKEN));

  async function serve(scheme, flags = [], { makeRoot = mkdirSync, ...options } = {}) {
    const root = scratch.path(`root-${++roots}`);
    makeRoot(root);
    const access = ["--root", root, "--reference-only", "--token-file", scratch.path("token")];
    const service = await startService(
      ["host", "--listen", `${scheme}://127.0.0.1:0`, ...access, ...flags],
      options,
    );
    return Object.assign(service, { root });
  }

  for (const [scheme, versions] of [
    ["ws", ["--http1.1", "--http2"]],
    ["grpc", ["--http1.1", "--http2", "--http2-prior-knowledge"]],
  ]) {
    it(`is the same for GET, HEAD and a query, in each version of HTTP, over ${scheme}`, async () => {
      await using service = await serve(scheme);
      for (const expected of [200, 503]) {
        if (expected === 503) rmdirSync(service.root);
        for (const version of versions) {
          const answers = await Promise.all([
            curl(service, "/readyz", version),
            curl(service, "/readyz", version, "--head"),
            curl(service, "/readyz?x=1", version),
            curl(service, "/readyz", version, "-X", "OPTIONS"),
            curl(service, "/healthz?x", version, "--head"),
            curl(service, "/metrics?x", version, "--head"),
          ]);
          assert.deepEqual(answers, [expected, expected, expected, 405, 200, 200], version);
        }
      }
    });
  }

  it("never gives 200 to an HTTP/2 request that is not gRPC", async () => {
    await using service = await serve("grpc");
    const ask = (path, ...flags) => curl(service, path, "--http2-prior-knowledge", ...flags);
    assert.equal(await ask("/ready"), 415);
    for (const path of ["/sealrun.ReferenceVersions/List", "/grpc.health.v1.Health/Check"]) {
      const typed = (type, method = "POST") =>
        ask(path, "-X", method, "-H", `content-type:${type}`);
      const types = ["", "application/json", "application/grpc-web", "application/grpc+proto"];
      assert.deepEqual(await Promise.all(types.map((type) => typed(type))), [415, 415, 415, 200]);
      assert.equal(await typed("application/grpc", "GET"), 405);
    }
  });

  it("follows its root, and logs each change of reason once", async () => {
    await using service = await serve("ws");
    const { root } = service;
    for (const [change, expected] of [
      [() => {}, 200],
      [() => renameSync(root, `${root}.old`), 503],
      [() => mkdirSync(root), 503],
      [() => renameSync(`${root}.old`, root), 200],
      [() => (rmdirSync(root), mkdirSync(root)), 503],
    ]) {
      change();
      assert.deepEqual(
        [await service.readiness(), await service.readiness()],
        [expected, expected],
      );
    }
    const replaced =
      "not ready: the root was replaced; restart the host to serve the new directory";
    assert.deepEqual(await logOf(service, 4), [
      "not ready: the root was deleted or moved; restore it and restart the host",
      replaced,
      "ready again",
      replaced,
    ]);
  });

  it("is not ready once the link to its root leads elsewhere", async () => {
    const makeRoot = (path) => (mkdirSync(`${path}.1`), symlinkSync(`${path}.1`, path));
    await using service = await serve("ws", [], { makeRoot });
    assert.equal(await service.readiness(), 200);
    symlinkSync(scratch.root, `${service.root}.new`);
    renameSync(`${service.root}.new`, service.root);
    assert.equal(await service.readiness(), 503);
  });

  it("logs, unasked, why its workers cannot start, and names no path", async () => {
    // The host's copy of Node is gone by the time that it starts a worker.
    const preload = `data:text/javascript,process.execPath=${JSON.stringify(scratch.path("hush dir/node"))}`;
    const command = ["--import", preload, CLI, "host", "--listen", "ws://127.0.0.1:0"];
    const host = start(process.execPath, command);
    try {
      const [line] = await logOf(host, 1);
      assert.match(line, /^not ready: no raw worker answers: it could not start: ./);
      assert.doesNotMatch(line, /hush|\//);
      assert.equal(await curl(new URL(host.printed.stdout), "/readyz"), 503);
      assert.deepEqual(await logOf(host, 1), [line]);
    } finally {
      host.child.kill("SIGKILL");
    }
  });

  it("probes the template that runs its cells when it keeps journals", async () => {
    mkdirSync(scratch.path("journals"), { mode: 0o700 });
    await using service = await serve("ws", ["--journal-dir", scratch.path("journals")]);
    assert.equal(await service.readiness(), 200);
    const probed = templatesOf(service.child.pid);
    const job = scratch.program(`${basename(service.root)}/job.mjs`, "1");
    await using host = await connect(service.url, { token: TOKEN });
    assert.equal((await host.run({ ...job, path: "job.mjs" })).category, "completed");
    assert.deepEqual([probed.length, templatesOf(service.child.pid)], [1, probed]);
    process.kill(probed[0], "SIGSTOP");
    assert.equal(await service.readiness(), 503);
    process.kill(probed[0], "SIGCONT");
    await until(async () => (await service.readiness()) === 200);
  });

  it("serves gRPC's Check and Watch, with no token", async () => {
    const { cert: ca } = makeCertificate(scratch, "ca");
    makeCertificate(scratch, "host", "ca");
    const tls = ["--tls-cert", scratch.path("host.crt"), "--tls-key", scratch.path("host.key")];
    await using service = await serve("grpcs", tls, { ca });
    const authorized = { authorization: `Bearer ${TOKEN}` };
    const isKept = async () =>
      /^sealrun_connections 1$/m.test(
        (await service.get("/metrics", { headers: authorized })).body,
      );
    using health = healthClient(service, ca);
    assert.equal(await health.check(""), SERVING);
    assert.equal(await health.check("codex.code_mode.v1.CodeModeHost"), SERVING);
    assert.equal(await health.check("other"), status.NOT_FOUND);
    assert.equal(await health.check("", () => Buffer.alloc(2000)), status.OUT_OF_RANGE);
    const [whole, unknown] = [health.watch(""), health.watch("other")];
    await until(() => whole.length === 1 && unknown.length === 1);
    assert.equal(await isKept(), false);
    const withToken = health.watch("", authorized);
    await until(() => withToken.length === 1);
    assert.equal(await isKept(), true);

    renameSync(service.root, `${service.root}.old`);
    await until(() => whole.length === 2);
    assert.equal(await health.check(""), NOT_SERVING);
    renameSync(`${service.root}.old`, service.root);
    await until(() => whole.length === 3);
    service.child.kill("SIGTERM");
    await until(() => whole.length === 4);
    assert.deepEqual(whole, [SERVING, NOT_SERVING, SERVING, NOT_SERVING]);
    assert.deepEqual(unknown, [SERVICE_UNKNOWN]);
  });
});
