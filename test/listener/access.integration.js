import assert from "node:assert/strict";
import { once } from "node:events";
import * as http2 from "node:http2";
import { connect as dial } from "node:net";
import { connect as dialTls } from "node:tls";
import { connect } from "sealrun/client";
import { makeCertificate } from "../support/certificates.js";
import { cli, textsOf, until } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";
import { holding, startService, TOKEN } from "../support/service.js";

const WITH_TOKEN = { headers: { authorization: `Bearer ${TOKEN}` } };

const ignore = () => {};
/** Each sends the headers of a request, with no token, and then nothing. */
const sendHalf = {
  ws: ({ url }) => new WebSocket(url).addEventListener("error", ignore),
  grpc: ({ url }) =>
    http2
      .connect(url)
      .on("error", ignore)
      .request({
        ":method": "POST",
        ":path": "/codex.code_mode.v1.CodeModeHost/OpenSession",
        "content-type": "application/grpc",
      })
      .on("error", ignore),
};

describe("a listener's access", () => {
  const scratch = useScratch();
  const pem = {};
  let ca;
  let reference;
  const file = (flag, name) => [flag, scratch.path(name)];
  const tls = (name = "host") => [
    ...file("--tls-cert", `${name}.crt`),
    ...file("--tls-key", `${name}.key`),
  ];
  const token = () => file("--token-file", "token");
  before(() => {
    ca = makeCertificate(scratch, "ca").cert;
    makeCertificate(scratch, "rival");
    for (const name of ["host", "client"]) pem[name] = makeCertificate(scratch, name, "ca");
    pem.stranger = makeCertificate(scratch, "stranger", "rival");
    makeCertificate(scratch, "elsewhere", "ca", "DNS:code-mode-host");
    scratch.write("token", TOKEN);
    reference = scratch.program("job.mjs", "text(42)");
    scratch.write("job.ref", JSON.stringify(reference));
  });

  async function assertServes(url, options) {
    await using host = await connect(url, options);
    assert.deepEqual(textsOf(await host.run(reference)), ["42"]);
    assert.deepEqual(textsOf(await host.runRaw("text(1)")), ["1"]);
  }
  const assertTurnsAway = (url, options, message = /./) =>
    assert.rejects(connect(url, options), { code: "host_failure", message });

  for (const scheme of ["ws", "grpc"]) {
    describe(`over ${scheme}`, () => {
      const serve = (ip, ...flags) =>
        startService(
          ["host", "--listen", `${scheme}://${ip}:0`, "--root", scratch.root, ...flags],
          { ca },
        );

      it("beyond loopback, serves nothing but health without the token", async () => {
        await using service = await serve("0.0.0.0", ...tls(), ...token());
        assert.match(service.url, /^(wss|https):/);
        for (const name of ["127.0.0.1", "localhost"]) {
          await assertServes(service.url.replace("127.0.0.1", name), { token: TOKEN, tls: { ca } });
        }
        for (const wrong of [undefined, `${TOKEN}x`]) {
          await assertTurnsAway(service.url, { token: wrong, tls: { ca } }, /401|UNAUTHENTICATED/);
        }
        await assertTurnsAway(service.url, { token: TOKEN }, /certificate/);
        await assertTurnsAway(service.url.replace("s:", ":"), { token: TOKEN });
        assert.deepEqual(
          [await service.readiness(), (await service.get("/metrics")).status],
          [200, 401],
        );
        const { body } = await service.get("/metrics", WITH_TOKEN);
        assert.match(body, /^sealrun_refusals_total\{reason="credentials"\} [3-9]$/m);
      });

      it("takes only client certificates of its authority, and the token too if it has one", async () => {
        await using service = await serve("127.0.0.1", ...tls(), ...file("--client-ca", "ca.crt"));
        await assertServes(service.url, { tls: { ca, ...pem.client } });
        await assertTurnsAway(service.url, { tls: { ca } });
        await assertTurnsAway(service.url, { tls: { ca, ...pem.stranger } });
        const { body } = await service.get("/metrics", pem.client);
        assert.match(body, /^sealrun_refusals_total\{reason="tls"\} [2-9]$/m);
        const run = await cli([
          "run",
          scratch.path("job.ref"),
          "--host",
          service.url,
          ...file("--tls-ca", "ca.crt"),
          ...tls("client"),
        ]);
        assert.deepEqual([run.status, run.stdout], [0, "42\n"]);

        await using both = await serve(
          "127.0.0.1",
          ...tls(),
          ...file("--client-ca", "ca.crt"),
          ...token(),
        );
        await assertServes(both.url, { token: TOKEN, tls: { ca, ...pem.client } });
        await assertTurnsAway(both.url, { tls: { ca, ...pem.client } });
        await assertTurnsAway(both.url, { token: TOKEN, tls: { ca } });
      });

      it("is not trusted under another's name", async () => {
        await using service = await serve("127.0.0.1", ...tls("elsewhere"), ...token());
        await assertTurnsAway(service.url, { token: TOKEN, tls: { ca } }, /does not match/);
      });

      for (const hasToken of [true, false]) {
        it(`lets clients in past half-sent requests, ${hasToken ? "with" : "without"} a token file`, async () => {
          const config = scratch.write("places.toml", "[host]\nconnections = 4");
          const flags = hasToken ? ["--root", scratch.root, ...token()] : [];
          await using service = await startService([
            "host",
            "--listen",
            `${scheme}://127.0.0.1:0`,
            "--config",
            config,
            ...flags,
          ]);
          const metric = (line) =>
            until(async () => line.test((await service.get("/metrics")).body), 5000);
          await using idle = hasToken ? await connect(service.url, { token: TOKEN }) : undefined;
          await using anonymous = await connect(service.url);
          await using session = anonymous.openRawSession();
          await session.run("store('kept', 1)");
          for (let count = 0; count < (hasToken ? 2 : 3); count++) sendHalf[scheme](service);
          await metric(/^sealrun_connections 4$/m);

          for (const options of [{ token: TOKEN }, {}]) {
            await using client = await connect(service.url, options);
            assert.deepEqual(textsOf(await client.runRaw("text(1)")), ["1"]);
          }
          await metric(/^sealrun_refusals_total\{reason="connections"\} [1-3]$/m);
          if (idle) assert.deepEqual(textsOf(await idle.runRaw("text(1)")), ["1"]);
          assert.deepEqual(textsOf(await session.run("text(load('kept'))")), ["1"]);
        });
      }

      it("bounds each connection's sessions and cells, and the connections", async () => {
        const config = scratch.write(
          "limits.toml",
          "[host]\nconnections = 2\nsessionsPerConnection = 2\ncellsPerConnection = 1",
        );
        await using service = await serve("127.0.0.1", ...token(), "--config", config);
        const { tools, calls, release } = holding();
        await using greedy = await connect(service.url, { token: TOKEN, tools });
        await using other = await connect(service.url, { token: TOKEN });
        const [first, second, third] = [1, 2, 3].map(() => greedy.openRawSession());
        const held = first.run("await tools.hold()");
        await calls(1);
        await assert.rejects(second.run("1"), {
          code: "limit_exceeded",
          message: /too many cells/,
        });
        await assert.rejects(third.run("1"), {
          code: "limit_exceeded",
          message: /too many sessions/,
        });
        assert.equal((await other.runRaw("1")).category, "completed");
        await assertTurnsAway(service.url, { token: TOKEN });

        release();
        await held;
        await first.close();
        assert.equal((await greedy.runRaw("1")).category, "completed");
        await other.close();
        await until(async () =>
          /^sealrun_connections 1$/m.test((await service.get("/metrics")).body),
        );
        await assertServes(service.url, { token: TOKEN });
      });
    });
  }

  it("drops idle strangers, the oldest at once and the rest in time, and keeps its clients", async () => {
    const config = scratch.write("handshakes.toml", "[host]\nhandshakes = 4");
    await using service = await startService(
      [
        "host",
        "--listen",
        "grpcs://127.0.0.1:0",
        "--root",
        scratch.root,
        "--config",
        config,
        ...tls(),
        ...token(),
      ],
      { ca },
    );
    const credentials = { token: TOKEN, tls: { ca } };
    await using client = await connect(service.url, credentials);
    await using session = client.openRawSession();
    await session.run("store('kept', 1)");
    const strangers = [];
    for (let count = 0; count < 10; count++) {
      strangers.push(
        dial(service.port, "127.0.0.1")
          .on("error", () => {})
          .resume(),
      );
      await once(strangers.at(-1), "connect");
    }
    await until(() => strangers.slice(0, 6).every(({ closed }) => closed), 5000);
    await assertServes(service.url, credentials);
    assert.ok(!strangers.at(-1).closed);
    await until(() => strangers.every(({ closed }) => closed));
    assert.deepEqual(textsOf(await session.run("text(load('kept'))")), ["1"]);
    const { body } = await service.get("/metrics", WITH_TOKEN);
    assert.deepEqual(body.match(/(?<=reason=")\w+/g), ["handshakes", "handshake_timeout"]);
  });

  it("drops a stranger who piles up requests, in either version of HTTP", async () => {
    await using service = await startService(
      ["host", "--listen", "grpcs://127.0.0.1:0", ...tls(), ...token()],
      { ca },
    );
    const first = dialTls({ host: "127.0.0.1", port: service.port, ca });
    first.on("error", () => {}).write("GET /readyz HTTP/1.1\r\nhost: a\r\n\r\n".repeat(2));
    const heard = [];
    first.on("data", (chunk) => heard.push(chunk));
    const second = http2.connect(service.url, { ca }).on("error", () => {});
    for (let count = 0; count < 17; count++) {
      second
        .request({ ":path": "/readyz" })
        .on("error", () => {})
        .resume();
    }
    await until(() => first.closed && second.destroyed, 5000);
    assert.deepEqual(heard, []);
    assert.equal(await service.readiness(), 200);
  });

  it("reads PEM files with a BOM and CRLF", async () => {
    for (const [name, text] of Object.entries({
      "saved.crt": pem.host.cert,
      "saved.key": pem.host.key,
    })) {
      scratch.write(name, `\ufeff${text.replaceAll("\n", "\r\n")}`);
    }
    await using service = await startService(
      ["host", "--listen", "wss://127.0.0.1:0", ...tls("saved")],
      { ca },
    );
    assert.equal(await service.readiness(), 200);
  });

  for (const [listen, flags, message] of [
    ["ws://0.0.0.0:0", token, /not a loopback address/],
    ["grpc://0.0.0.0:0", tls, /not a loopback address/],
    ["wss://127.0.0.1:0", token, /needs --tls-cert/],
    ["ws://127.0.0.1:0", () => file("--client-ca", "ca.crt"), /needs --tls-cert/],
    ["ws://127.0.0.1:0", () => file("--tls-cert", "host.crt"), /go together/],
    [
      "ws://127.0.0.1:0",
      () => [...file("--tls-cert", "host.crt"), ...file("--tls-key", "client.key")],
      /is not the key of/,
    ],
    [
      "ws://127.0.0.1:0",
      () => [...tls(), ...file("--client-ca", "token")],
      /token as a certificate/,
    ],
    [
      "ws://127.0.0.1:0",
      () => [...tls(), "--root", scratch.root],
      /needs --token-file or --client-ca/,
    ],
    ["stdio", tls, /needs --listen/],
  ]) {
    it(`does not start on ${listen}: ${message.source}`, async () => {
      const { status, stdout, stderr } = await cli(["host", "--listen", listen, ...flags()]);
      assert.deepEqual([status, stdout], [2, ""]);
      assert.match(stderr, message);
    });
  }
});
