#!/usr/bin/env node
import "./node-version.js";

const { main } = await import("./program.js");
await main(process.argv.slice(2));
