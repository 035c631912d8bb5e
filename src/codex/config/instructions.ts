// What a live model has to be told of a launch.
import type { PathMap } from "../../exec-server/paths.js";
import type { PlannedPin } from "../channel/plan.js";
import { override, type Table } from "./toml.js";

function aboutPin({ name, isRepeatable, description, input }: PlannedPin): string {
  const lines = [`- ${name}${isRepeatable ? "" : " (only once)"}`];
  if (description) lines.push(`  Description: ${JSON.stringify(description)}`);
  if (input) lines.push(`  Input schema: ${JSON.stringify(input)}`);
  return lines.join("\n");
}

function aboutPins(pins: PlannedPin[]): string {
  const rule =
    "In this session the exec tool does not run JavaScript that you write. It runs reviewed programs " +
    "by name. Its input must be exactly one of these names, with no other character or newline:";
  const exception =
    "The exception is a program with an input schema. Follow its name with a space and one JSON " +
    "value that fits the schema.";
  const takesInput = pins.some(({ input }) => input);
  return [rule, ...pins.map(aboutPin), ...(takesInput ? [exception] : [])].join("\n");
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
  pins: PlannedPin[],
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
