// The digest of the addon's sources. It is compiled into both the addon and the JavaScript, so that
// neither runs with the other from a different build. binding.gyp runs this file as a script.
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

const digest = createHash("sha256");
for (const name of readdirSync(import.meta.dirname, {
  recursive: true,
  encoding: "utf8",
}).toSorted()) {
  if (/\.(cc|h)$/.test(name)) digest.update(readFileSync(join(import.meta.dirname, name)));
}

export const addonId = digest.digest("hex").slice(0, 16);

if (process.argv[1] === import.meta.filename) console.log(addonId);
