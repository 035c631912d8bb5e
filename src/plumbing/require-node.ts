// Each entry of the library imports this first. An older Node gets this far only because
// tsconfig.json's target keeps out of dist/ the syntax that it cannot parse, such as `using`.
// For the same reason, what Node 20 lacks is reached through `import * as`, and not by name.
if (Number.parseInt(process.versions.node, 10) < 24) {
  const message = `sealrun needs Node 24 or later, and this is Node ${process.versions.node}.`;
  throw Object.assign(new Error(message), { code: "unavailable" });
}
