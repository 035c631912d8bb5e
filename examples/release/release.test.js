import assert from "node:assert/strict";
import { test } from "node:test";
import { runJob } from "sealrun/test";

const CHART = "name: shop\nversion: 1.4.2\nmaintainers: [{ name: ops }]\n";

const release = (upload) =>
  runJob(`${import.meta.dirname}/release.ts`, {
    input: { bump: "minor", note: "Faster" },
    shell: (command) => (command === "cat Chart.yaml" ? CHART : ""),
    tools: { mcp__registry__upload: upload, mcp__registry__promote: () => ({}) },
  });

await test("promotes the next version", async () => {
  const { calls } = await release(() => ({}));
  assert.deepEqual(calls.at(-1), { name: "mcp__registry__promote", input: { version: "1.5.0" } });
});

await test("promotes nothing that was not uploaded", async () => {
  const { calls, error } = await release(() => ({ isError: true }));
  assert.match(error, /the upload failed/);
  assert.equal(calls.at(-1).name, "mcp__registry__upload");
});
