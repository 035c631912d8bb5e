#!/usr/bin/env node
import "./node-version.js";

const { main } = await import("./definitions/sealrun.js");
await main(process.argv.slice(2));
