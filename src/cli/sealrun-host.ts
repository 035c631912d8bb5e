#!/usr/bin/env node
import "./node-version.js";
import { spawnEarly } from "../runtime/workers/template.js";

spawnEarly();

const [{ Command }, { runCommandLine }, { defineHost }] = await Promise.all([
  import("commander"),
  import("./definitions/action.js"),
  import("./definitions/host.js"),
]);
await runCommandLine(defineHost(new Command("sealrun-host").exitOverride()), process.argv.slice(2));
