// Raises the version of a Helm chart, and adds a line to its changelog.
import "sealrun/cell/codex";
import { dump, load as parseYaml } from "js-yaml";
import { sh } from "sealrun/shell";
import { inc } from "semver";

declare global {
  interface SealrunStore {
    /** As input.schema.json describes it. */
    input: { bump: "major" | "minor" | "patch"; note: string };
  }
}

const { bump, note } = load("input");
const chart: Record<string, unknown> = Object(parseYaml(await sh`cat Chart.yaml`));
const version = inc(String(chart.version), bump);
if (version === null) throw new Error("Chart.yaml has no semantic version");

await sh`printf %s ${dump({ ...chart, version })} > Chart.new && mv Chart.new Chart.yaml`;
await sh`printf '%s: %s\n' ${version} ${note} >> CHANGES`;
text(`released ${String(chart.name)} ${version}`);
