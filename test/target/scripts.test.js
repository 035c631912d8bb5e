import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { printable, words } from "../../dist/target/script.js";
import { parseSshUrl } from "../../dist/target/ssh-url.js";

const sh = (script) => execFileSync("sh", ["-c", script]);

describe("what is sent to a target", () => {
  it("gives a shell every byte as it was", () => {
    const bytes = Buffer.from([0x2d, ...Array(256).keys()]);
    assert.deepEqual(sh(`printf '${printable(bytes)}'`), bytes);
  });

  it("gives a shell each word as it was", () => {
    const given = ["", "a b", "'", '"', "$(id)", "`id`", "a\nb", "*", "~", "\\", "é;"];
    assert.deepEqual(String(sh(`printf '%s\\0' ${words(given)}`)).split("\0"), [...given, ""]);
  });

  it("takes a directory beneath the home from the URL", () => {
    const address = { host: "::1", user: "ada", port: "22", directory: "./a b" };
    assert.deepEqual(parseSshUrl("ssh://ada@[::1]:22/~/a%20b"), address);
  });
});
