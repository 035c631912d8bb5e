// Raises the version of a Helm chart, adds a line to its changelog, and publishes it.
import "sealrun/cell/codex";
import { dump, load as parseYaml } from "js-yaml";
import { sh } from "sealrun/shell";
import { inc } from "semver";

declare global {
  interface SealrunStore {
    /** As input.schema.json describes it. */
    input: { bump: "major" | "minor" | "patch"; note: string };
  }
  interface SealrunTools {
    mcp__registry__upload(input: { version: string }): Promise<{ isError?: boolean }>;
    mcp__registry__promote(input: { version: string }): Promise<{ isError?: boolean }>;
  }
}

const { bump, note } = load("input");
const chart: { name: string; version: string; maintainers: { name: string }[] } = Object(
  parseYaml(await sh`cat Chart.yaml`),
);
const version = inc(chart.version, bump);
if (version === null) throw new Error("Chart.yaml has no semantic version");

await sh`printf %s ${dump({ ...chart, version })} > Chart.new && mv Chart.new Chart.yaml`;
await sh`printf '%s: %s\n' ${version} ${note} >> CHANGES`;

const upload = await tools.mcp__registry__upload({ version });
if (upload.isError) throw new Error("the upload failed");
const owner = chart.maintainers[0].name;

const promotion = await tools.mcp__registry__promote({ version });
if (promotion.isError) throw new Error("the promotion failed");
text(`released ${chart.name} ${version} for ${owner}`);
