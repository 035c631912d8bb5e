import assert from "node:assert/strict";
import * as fs from "node:fs";
import { pin, verify } from "sealrun";
import { sha256, useScratch } from "../support/scratch.js";

describe("pin and verify", () => {
  const scratch = useScratch();

  it("pins what node:fs sees, through a root that is a link", async () => {
    const expected = { ...scratch.program("real/sub/a b.mjs", "1"), path: "sub/a b.mjs" };
    fs.symlinkSync(scratch.path("real"), scratch.path("link"));
    for (const [base, root] of [
      ["link", "link"],
      ["real", "link"],
      ["link", "real"],
    ]) {
      const options = { root: scratch.path(root) };
      assert.deepEqual(await pin(scratch.path(`${base}/sub/a b.mjs`), options), expected);
      assert.deepEqual(await verify(expected, options), expected);
    }
  });

  it("moves an approval by its digest, in either case", async () => {
    const file = scratch.write("approved.mjs", "1");
    const options = { root: scratch.root, portable: true };
    const reference = await pin(file, { ...options, sha256: sha256("1").toUpperCase() });
    assert.equal(reference.identity, "host-policy");
    await assert.rejects(pin(file, { ...options, sha256: sha256("2") }), {
      code: "digest_mismatch",
    });
  });

  it("refuses an option that it would ignore or misread", async () => {
    const file = scratch.write("options.mjs", "1");
    for (const option of [{ allowEval: true }, { host: {} }, { portable: "false" }]) {
      await assert.rejects(pin(file, { root: scratch.root, ...option }), {
        code: "invalid_settings",
      });
    }
  });

  it("refuses to pin what could not run, and says why", async () => {
    const refuses = (file, code, message, limits) =>
      assert.rejects(pin(file, { root: scratch.path("pins"), limits }), { code, message });
    await refuses(
      scratch.write("pins/it's.mjs", "1", 0o664),
      "policy_refused",
      /chmod go-w '.*it'\\''s.mjs'/,
    );
    await refuses(scratch.write("pins-2/a.mjs", "1"), "path_refused", /not beneath the root/);
    await refuses(scratch.write("pins/empty.mjs", ""), "invalid_request", /is empty/);
    await refuses(scratch.write("pins/big.mjs", "123"), "limit_exceeded", /at most 2 bytes/, {
      sourceBytes: 2,
    });
    fs.symlinkSync("../pins-2", scratch.path("pins/out"));
    await refuses(`${scratch.path("pins/out")}/../big.mjs`, "path_refused", /symbolic link/);
    fs.symlinkSync(".", scratch.path("pins/self"));
    await refuses(scratch.path("pins/self/big.mjs"), "path_refused", /self is a symbolic link/);
  });
});
