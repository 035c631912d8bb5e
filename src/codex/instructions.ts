// What a live model has to be told of a launch.
import type { PathMap } from "../exec-server/paths.js";
import type { PlannedProgram } from "./host/plan.js";
import { override, type Table } from "./toml.js";

function aboutPins(pins: PlannedProgram[]): string {
  const names = pins.map(
    ({ name, isRepeatable }) => `- ${name}${isRepeatable ? "" : " (only once)"}`,
  );
  const rule =
    "In this session the exec tool does not run JavaScript that you write. It runs reviewed programs " +
    "by name. Its input must be exactly one of these names, with no other character or newline:";
  return [rule, ...names].join("\n");
}

function aboutTarget({ local, remote }: PathMap): string {
  return (
    `Commands run on another machine, where the working directory ${JSON.stringify(local)} is ` +
    `${JSON.stringify(remote)}. In the text of a command, use that path or a relative one.`
  );
}

/** The operator's own instructions come first. */
export function instructionsOverride(
  layers: Table[],
  pins: PlannedProgram[],
  paths: PathMap | undefined,
): string[] {
  const added = [
    ...(pins.length > 0 ? [aboutPins(pins)] : []),
    ...(paths && paths.local !== paths.remote ? [aboutTarget(paths)] : []),
  ];
  if (added.length === 0) return [];
  const own = layers
    .map((layer) => layer.developer_instructions)
    .findLast((text) => typeof text === "string");
  return [override("developer_instructions", [...(own ? [own] : []), ...added].join("\n\n"))];
}
