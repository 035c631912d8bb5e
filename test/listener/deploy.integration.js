// The shipped files, with only their addresses and paths replaced.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "sealrun/client";
import { makeCertificate } from "../support/certificates.js";
import { CLI, start, textsOf, endLines, until } from "../support/processes.js";
import { has } from "../support/requirements.js";
import { Scratch } from "../support/scratch.js";
import { startService, TOKEN } from "../support/service.js";
import { shipped, startBalancer } from "./shipped.js";

const PROGRAM = "await tools.work(load('id')); text(load('id'))";
const LANES = 6;

/** Each has its own copy of the program, as another machine would. */
async function startHost(scratch, name, scheme) {
  scratch.write(`${name}/jobs/job.mjs`, PROGRAM);
  const config = shipped("host.toml", {
    "/srv/sealrun": scratch.path(name),
    "/etc/sealrun": scratch.root,
    "grpcs://0.0.0.0:7070": `${scheme}://127.0.0.1:0`,
    ...(!has("landlock", "requireConfinement in host.toml") && { "requireConfinement = true": "" }),
  });
  const unit = shipped("sealrun.service", {
    "/etc/sealrun/host.toml": scratch.write(`${name}/host.toml`, config),
    "%d/key": scratch.path("host.key"),
    "%d/token": scratch.path("token"),
    "%S/sealrun": scratch.path(name),
  });
  const service = await startService(/^ExecStart=\S+ (.*)/m.exec(unit)[1].split(" "), {
    ca: scratch.read("ca.crt"),
  });
  assert.equal(await service.readiness(), 200);
  return { ...service, evidence: () => endLines(scratch.read(`${name}/evidence.jsonl`)) };
}

/** Runs the program again and again, each time on a new connection and with a new id. */
function startLoad(url, options, reference) {
  const load = {
    results: [],
    worked: [],
    isOver: false,
    working: 0,
    pause: undefined,
    mayDial: undefined,
  };
  async function work(id) {
    load.worked.push(id);
    load.working++;
    await (load.pause ?? sleep(50));
    load.working--;
  }
  async function runOnce(id) {
    await using host = await connect(url, { ...options, tools: { work } });
    const result = await host.run(reference, { store: { id } });
    assert.deepEqual(textsOf(result), [id]);
    return result.category;
  }
  async function lane() {
    while (!load.isOver) {
      await load.mayDial;
      const id = crypto.randomUUID();
      load.results.push({ id, outcome: await runOnce(id).catch((error) => error.code) });
    }
  }
  const lanes = Promise.all(Array.from({ length: LANES }, lane));
  return Object.assign(load, {
    /** Acts while every lane has a cell in its tool call. */
    async midCell(act) {
      const { promise, resolve } = Promise.withResolvers();
      load.pause = promise;
      await until(() => load.working === LANES);
      await sleep(100);
      await until(() => load.working === LANES);
      await act();
      load.pause = undefined;
      resolve();
    },
    async runs(count) {
      const wanted = load.results.length + count;
      await until(() => load.results.length >= wanted, 40_000);
    },
    [Symbol.asyncDispose]: () => ((load.isOver = true), lanes),
  });
}

describe("the shipped deployment", () => {
  let scratch;
  beforeEach(() => {
    scratch = new Scratch();
    makeCertificate(scratch, "ca");
    makeCertificate(scratch, "host", "ca");
    scratch.write("token", TOKEN);
  });
  afterEach(() => scratch.remove());

  it("has a unit that systemd accepts", async () => {
    const unit = scratch.write(
      "sealrun.service",
      shipped("sealrun.service", { "/usr/local/bin/sealrun": CLI }),
    );
    const { status, stderr } = await start("systemd-analyze", ["verify", unit]).done;
    assert.equal(status, 0, stderr);
    assert.doesNotMatch(stderr, /sealrun\.service/);
  });

  it("keeps a host that stalls for 2 s, and drops one that drains while it still takes work", async () => {
    await using one = await startHost(scratch, "one", "grpcs");
    await using balancer = await startBalancer(scratch, [one, one]);
    // HAProxy drops a server at its first failure until it has passed a few checks.
    await sleep(2000);
    one.child.kill("SIGSTOP");
    await sleep(2000);
    one.child.kill("SIGCONT");
    assert.equal(await one.readiness(), 200);
    assert.doesNotMatch(balancer.printed.stderr, /is DOWN/);
    // An idle host exits as its notice ends, so HAProxy sees a 503 last only if it was in time.
    one.child.kill("SIGTERM");
    await until(() => /hosts\/one is DOWN.*\n/.test(balancer.printed.stderr));
    assert.match(
      balancer.printed.stderr,
      /hosts\/one is DOWN, reason: Layer7 wrong status, code: 503/,
    );
  });

  for (const scheme of ["grpcs", "wss"]) {
    for (const signal of ["SIGTERM", "SIGKILL"]) {
      const promise =
        signal === "SIGTERM" ? "loses no cell to a drain" : "reports a kill as unknown";
      it(`${promise} behind HAProxy, over ${scheme}, and runs nothing twice`, async () => {
        await using one = await startHost(scratch, "one", scheme);
        await using two = await startHost(scratch, "two", scheme);
        await using balancer = await startBalancer(scratch, [one, two]);
        const url = `${scheme}://127.0.0.1:${balancer.port}`;
        const options = { token: TOKEN, tls: { ca: scratch.read("ca.crt") } };
        await until(() =>
          connect(url, options).then(
            (host) => host.close().then(() => true),
            () => false,
          ),
        );
        const reference = { ...scratch.program("job.mjs", PROGRAM), identity: "host-policy" };

        const load = startLoad(url, options, reference);
        {
          await using _running = load;
          await until(() => one.evidence().length > 5 && two.evidence().length > 5, 40_000);
          await load.midCell(async () => {
            // Linux can close a killed host's connections while its listener still accepts.
            if (signal === "SIGKILL") load.mayDial = one.done;
            one.child.kill(signal);
            await until(() => /hosts\/one is DOWN/.test(balancer.printed.stderr));
          });
          assert.equal((await one.done).status, signal === "SIGTERM" ? 0 : null);
          await load.runs(20);
        }

        const {
          completed = [],
          outcome_unknown: unknown = [],
          ...others
        } = Object.groupBy(load.results, ({ outcome }) => outcome);
        assert.deepEqual(others, {});
        assert.equal(unknown.length > 0, signal === "SIGKILL");
        assert.deepEqual(new Set(load.worked), new Set(load.results.map(({ id }) => id)));
        assert.equal(load.worked.length, load.results.length);
        const recorded = [...one.evidence(), ...two.evidence()].map(
          ({ attestation }) => attestation.category,
        );
        assert.deepEqual(
          recorded,
          completed.map(({ outcome }) => outcome),
        );
      });
    }
  }
});
