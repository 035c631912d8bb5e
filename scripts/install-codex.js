// Installs the Codex releases of the interop tests into .cache/codex/VERSION, laid out as by npm.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";

const PLATFORM = `${process.platform}-${process.arch}`;
const CACHE = join(import.meta.dirname, "../.cache/codex");
const SHA512 = {
  "0.148.0": {
    launcher:
      "bh5kH9+BMrFaHGmLeoSansPdfRksvr4UXzjQInns/KRO7r8VJ+6AAW+SqUsE8XcG3+OW/mI4EEy8Gpo9UDXGvQ==",
    "linux-x64":
      "uDT9s7AfMr9xLuJX3ZLVWHgHkUpCnZ33CZjZEdVQhrYCIErkDHsCW5TG290nNjaKngK0WxGt5uCcxeUHv9MWWA==",
  },
  "0.177.4": {
    launcher:
      "lfogbYX9uDPAxBbIsVx1RbkYqwmi3Ir8EtY5O/yc3C2/lw0wFT91gNxh52Pv3jAymVjG67t5xByWEms3IX7rpw==",
    "linux-x64":
      "DRvCCqRt4krDATyxcEYVHHniCshGkSlDOAyZXp0APe1y9F3ZFlDnNKZSnGVtQVUPhjR/h5t4GeT8jCp/kUnfFw==",
  },
};

function fail(message) {
  console.error(message);
  process.exit(1);
}

function unpack(release, sha512, directory) {
  fs.mkdirSync(directory, { recursive: true });
  const options = { cwd: directory, encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] };
  const packed = execFileSync(
    "npm",
    ["pack", "--loglevel=error", "--json=false", release],
    options,
  );
  const tarball = join(directory, packed.trim());
  if (createHash("sha512").update(fs.readFileSync(tarball)).digest("base64") !== sha512) {
    fail(`${release} does not match its pinned digest.`);
  }
  execFileSync("tar", ["-xzf", tarball, "--strip-components=1", "--no-same-owner"], options);
  fs.rmSync(tarball);
}

for (const [version, digests] of Object.entries(SHA512)) {
  const prefix = join(CACHE, version);
  if (fs.existsSync(prefix)) continue;
  if (!digests[PLATFORM]) fail(`No Codex ${version} is pinned for ${PLATFORM}.`);
  console.error(`Installing Codex ${version} into ${prefix}`);

  // Renamed when whole, so that an interrupted run is not taken for an installation.
  const partial = `${prefix}.partial`;
  const launcher = join(partial, "node_modules/@openai/codex");
  fs.rmSync(partial, { recursive: true, force: true });
  unpack(`@openai/codex@${version}`, digests.launcher, launcher);
  unpack(`@openai/codex@${version}-${PLATFORM}`, digests[PLATFORM], `${launcher}-${PLATFORM}`);
  fs.chmodSync(join(launcher, "bin/codex.js"), 0o755);
  fs.mkdirSync(join(partial, "node_modules/.bin"));
  fs.symlinkSync("../@openai/codex/bin/codex.js", join(partial, "node_modules/.bin/codex"));
  fs.renameSync(partial, prefix);
}
