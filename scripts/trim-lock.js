// npm warns of each locked package whose `engines` exclude the Node that it runs on. A checkout may
// be installed from Node 20, but its scripts run on Node 24 or later, so those warnings mislead.
// This takes such `engines` out of the lock. test/scripts/trim-lock.integration.js holds the packages to them instead.
import { readFileSync, writeFileSync } from "node:fs";
import { minVersion, satisfies } from "semver";
import manifest from "../package.json" with { type: "json" };

const LOCK = `${import.meta.dirname}/../package-lock.json`;
const oldest = minVersion(manifest.devEngines.runtime.version);

const lock = JSON.parse(readFileSync(LOCK, "utf8"));
for (const [path, entry] of Object.entries(lock.packages)) {
  if (path !== "" && !satisfies(oldest, entry.engines?.node ?? "*")) delete entry.engines;
}
writeFileSync(LOCK, `${JSON.stringify(lock, null, 2)}\n`);
