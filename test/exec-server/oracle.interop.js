import assert from "node:assert/strict";
import * as fs from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { ExecClient } from "../support/interop/exec-client.js";
import { FIXTURE, TABLE } from "../support/interop/exec-table.js";
import { RELEASES } from "../support/interop/releases.js";
import { useSshd } from "../support/interop/sshd.js";
import { useScratch } from "../support/scratch.js";

/** Leaves out what may differ: times, wording, the directory's name and size, and a listing's order. */
function comparable(answer, client) {
  const text = JSON.stringify(answer, (key, value) => {
    if (["id", "message", "data", "createdAtMs", "modifiedAtMs"].includes(key)) return undefined;
    if (value?.isDirectory) return { ...value, size: undefined };
    if (key !== "entries" || !value[0]?.fileName) return value;
    return value.toSorted((a, b) => (a.fileName < b.fileName ? -1 : 1));
  });
  return JSON.parse(text.replaceAll(client.uri(), "file:///workspace"));
}

async function answersOf(client) {
  await using _ = await client.greet();
  assert.equal((await client.run(FIXTURE)).exitCode, 0);
  const answers = [];
  for (const [, ask] of TABLE) answers.push(comparable(await ask(client), client));
  await client.run("chmod 700 locked");
  return answers;
}

describe("the exec-server, beside Codex's own", () => {
  const scratch = useScratch("/var/tmp");
  const directory = (name) => fs.mkdtempSync(scratch.path(name));
  const stock = new Map();

  before(async () => {
    for (const { version, codex } of RELEASES) {
      // As an ordinary user, like the target's, so that permissions count.
      const args = [
        "--map-user=1000",
        "--map-group=1000",
        codex,
        "exec-server",
        "--listen",
        "stdio",
      ];
      const env = { PATH: process.env.PATH, CODEX_HOME: directory("home") };
      stock.set(version, await answersOf(new ExecClient("unshare", args, directory("stock"), env)));
    }
  });

  for (const isBusyBox of [false, true]) {
    describe(isBusyBox ? "on BusyBox" : "on GNU utilities", () => {
      const sshd = useSshd({ isBusyBox });

      it(`answers ${TABLE.length} requests as a stock server does`, async () => {
        const local = directory("ours");
        const ours = await answersOf(ExecClient.ours(sshd, local));
        const differences = TABLE.flatMap(([name], index) => {
          const theirs = [...stock.values()].map((answers) => answers[index]);
          const agrees = theirs.some((answer) => isDeepStrictEqual(answer, ours[index]));
          return agrees ? [] : [JSON.stringify({ name, ours: ours[index], theirs })];
        });
        assert.ok(differences.length === 0, differences.join("\n"));
        assert.deepEqual(fs.readdirSync(local), []);
        assert.equal(sshd.log.match(/Accepted publickey/g).length, 1);
      });
    });
  }
});
