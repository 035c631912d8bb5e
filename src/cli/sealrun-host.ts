#!/usr/bin/env node
import "./node-version.js";
import { spawnEarly } from "../runtime/template.js";

spawnEarly();

const [{ Command }, { runProgram }, { defineHost }] = await Promise.all([
  import("commander"),
  import("./action.js"),
  import("./host-command.js"),
]);
await runProgram(defineHost(new Command("sealrun-host").exitOverride()), process.argv.slice(2));
