// Hosts that share one store of journals, and serve several clients.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "sealrun/client";
import { postgresJournals } from "sealrun/postgres";
import { makeCertificate } from "../support/certificates.js";
import { PASSWORD, usePostgres } from "../support/postgres.js";
import { cli, procNumber, until, workersOf } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";
import { startService } from "../support/service.js";
import { startBalancer } from "./shipped.js";

const TOKENS = { billing: "the-token-of-billing", support: "the-token-of-support" };
const RENEWED = "the-next-token-of-billing";
const CODE = "return [await tools.pay(1), await tools.pay(2)]";
const agree = () => true;
const pauseSecond = ({ input }) => input === 1 || "pause";

describe("a fleet of hosts", () => {
  const scratch = useScratch();
  const postgres = usePostgres();
  let ca, journal, paid;
  const tools = { pay: (n) => (paid.push(n), `paid ${n}`) };
  before(() => {
    process.env.PGPASSWORD = PASSWORD;
    ca = makeCertificate(scratch, "ca").cert;
    makeCertificate(scratch, "host", "ca");
    const lines = [...Object.entries(TOKENS), ["billing", RENEWED]].map((each) => each.join(": "));
    scratch.write("tokens", `\uFEFF${lines.join("\r\n")}\r\n`);
  });
  after(() => delete process.env.PGPASSWORD);
  beforeEach(() => ([journal, paid] = [`chat/${crypto.randomUUID()}`, []]));

  const tokenFile = () => ["--token-file", scratch.path("tokens")];
  function startHost(scheme, flags = tokenFile()) {
    const tls = ["--tls-cert", scratch.path("host.crt"), "--tls-key", scratch.path("host.key")];
    const listen = [
      "--listen",
      `${scheme}://127.0.0.1:0`,
      ...(scheme.length > 2 && scheme !== "grpc" ? tls : []),
    ];
    return startService(["host", ...listen, "--journals", postgres().url, ...flags], { ca });
  }
  const dial = (url, token, identity) => connect(url, { token, tools, tls: { ca, ...identity } });

  for (const scheme of ["grpcs", "wss"]) {
    for (const signal of ["SIGKILL", "SIGTERM"]) {
      it(`finishes on one host what paused on another, after its ${signal}, behind HAProxy over ${scheme}`, async () => {
        await using one = await startHost(scheme);
        await using two = await startHost(scheme);
        await using balancer = await startBalancer(scratch, [one, two]);
        const url = `${scheme}://127.0.0.1:${balancer.port}`;
        await using host = await until(() => dial(url, TOKENS.billing).catch(() => undefined));
        const { paused } = await host.runCode(CODE, {
          journal,
          tenant: "ada",
          approve: pauseSecond,
        });
        assert.equal(paused.length, 1);
        const [first, second] = /"category"/.test(await logged([one, two]))
          ? [one, two]
          : [two, one];
        // A session that is still busy keeps a draining host from exiting.
        const busy = host
          .runCode("await new Promise((wake) => setTimeout(wake, 4000))")
          .catch(() => {});
        await sleep(200);
        first.child.kill(signal);
        await (signal === "SIGKILL" ? first.done : sleep(2500));
        const { value } = await host.resume(journal, { approve: agree, tenant: "ada" });
        assert.deepEqual(
          [value, paid],
          [
            ["paid 1", "paid 2"],
            [1, 2],
          ],
        );
        await until(() => /"category":"completed"/.test(second.printed.stderr));
        await busy;
      });
    }

    it(`keeps each token's journals from the others, over ${scheme}`, async () => {
      await using server = await startHost(scheme);
      await using billing = await dial(server.url, TOKENS.billing);
      await using support = await dial(server.url, TOKENS.support);
      await billing.runCode(CODE, { journal, approve: pauseSecond });
      for (const name of [journal, `clients/billing/${journal}`, `../billing/${journal}`]) {
        await assert.rejects(support.resume(name, { approve: agree }), {
          code: "invalid_settings",
          message: `there is no journal ${name}`,
        });
      }
      assert.equal((await support.runCode("7", { journal })).value, 7);
      const listed = await postgresJournals(postgres().pool()).listUnfinished({
        prefix: `clients/billing/${journal}`,
      });
      assert.equal(listed.length, 1);
      await using renewed = await dial(server.url, RENEWED);
      assert.equal((await renewed.resume(journal, { approve: agree })).category, "completed");
      assert.deepEqual(paid, [1, 2]);
    });

    it(`keeps each certificate's journals from the others, also once it is renewed, over ${scheme}`, async () => {
      await using server = await startHost(scheme, ["--client-ca", scratch.path("ca.crt")]);
      const as = (name, id) =>
        dial(
          server.url,
          undefined,
          makeCertificate(scratch, name, "ca", `URI:spiffe://shop/${id}`),
        );
      await using billing = await as("service", "billing");
      await billing.runCode(CODE, { journal, approve: pauseSecond });
      for (const names of [
        ["service", "support"],
        ["other", "billing"],
      ]) {
        await using stranger = await as(...names);
        await assert.rejects(stranger.resume(journal, { approve: agree }), /there is no journal/);
      }
      await using renewed = await as("service", "billing");
      assert.equal((await renewed.resume(journal, { approve: agree })).category, "completed");
    });
  }

  it("does not let two clients' tenants of one name share a worker", async () => {
    await using server = await startHost("grpcs");
    /** The worker that has woken most often since its run's first call. */
    async function workerOf(token) {
      await using host = await dial(server.url, token);
      const wakes = (pid) => procNumber(pid, "status", "voluntary_ctxt_switches");
      let before;
      function which(isLast) {
        before ??= workersOf(server.child.pid).map((pid) => [pid, wakes(pid)]);
        const gains = isLast ? before.map(([pid, count]) => [pid, wakes(pid) - count]) : [];
        return sleep(1, gains.toSorted((a, b) => b[1] - a[1])[0]?.[0]);
      }
      const code = "for (let n = 0; n < 100; n++) await tools.which(); return tools.which(true)";
      const { value } = await host.runCode(code, { tenant: "ada", tools: { which } });
      await sleep(200);
      return value;
    }
    const pids = [
      await workerOf(TOKENS.billing),
      await workerOf(RENEWED),
      await workerOf(TOKENS.support),
    ];
    assert.deepEqual([pids[1] === pids[0], pids[2] === pids[0]], [true, false]);
  });

  it("gives no journal to a client with no credential, and takes no path from any", async () => {
    await using server = await startHost("ws");
    await using anonymous = await connect(server.url, { token: "a-token-that-is-wrong", tools });
    const refused = { code: "unavailable", message: /keeps no journals for this client/ };
    await assert.rejects(anonymous.runCode(CODE, { journal }), refused);
    await assert.rejects(anonymous.resume(journal), refused);
    await using plain = await startService([
      "host",
      "--listen",
      "grpc://127.0.0.1:0",
      ...tokenFile(),
    ]);
    await using billing = await connect(plain.url, { token: TOKENS.billing, tools });
    await assert.rejects(billing.runCode(CODE, { journal: scratch.path("journal") }), refused);
    await assert.rejects(billing.resume(scratch.path("tokens")), refused);
    assert.deepEqual(paid, []);
    const { status, stderr } = await cli([
      "host",
      "--listen",
      "ws://127.0.0.1:0",
      "--journals",
      postgres().url,
    ]);
    assert.deepEqual([status, /--journals needs --token-file/.test(stderr)], [2, true]);
  });

  it("tells its operator why the database failed, and its client only that it did", async () => {
    await using server = await startHost("wss");
    await using host = await dial(server.url, TOKENS.billing);
    await postgres().stop();
    try {
      const down = { code: "unavailable", message: "the database of journals failed" };
      await assert.rejects(host.runCode(CODE, { journal }), down);
      await assert.rejects(host.resume(journal), down);
      await until(() =>
        /database of journals failed: connect ECONNREFUSED/.test(server.printed.stderr),
      );
      assert.deepEqual(paid, []);
    } finally {
      await postgres().restart();
    }
  });
});

/** The first host's log, once either has logged a cell. */
async function logged(hosts) {
  await until(() => hosts.some(({ printed }) => /"category"/.test(printed.stderr)));
  return hosts[0].printed.stderr;
}
