// What a model is told of a tool that runs its code, and what it gets back from that tool.
import type { CodeResult } from "./result.js";

export const CODE_INSTRUCTIONS = `Runs JavaScript or TypeScript in a sandbox, and gives you what it returns and logs.
Write the body of an async function: call tools with \`await tools.NAME(input)\`, and \`return\` a JSON value. Combine calls and filter their results in the code, so that you return only what you need.
There is no import, require, fetch or file system, and nothing is kept between runs. If the code fails, the calls that it had already made are not undone.`;

export const CODE_INPUT = {
  type: "object" as const,
  properties: { code: { type: "string" as const, description: "The code to run" } },
  required: ["code"],
  additionalProperties: false,
};

/** It holds only JSON, and no field that is empty. */
export type CodeReport = Partial<
  Pick<CodeResult, "value" | "logs" | "output" | "error" | "paused">
> &
  Pick<CodeResult, "category">;

/** `JSON.stringify` alone would write an object with a key for each byte, and throw for a bigint. */
function spell(_key: string, value: unknown): unknown {
  if (typeof value === "bigint") return String(value);
  return value instanceof Uint8Array ? { base64: Buffer.from(value).toString("base64") } : value;
}

export function reportOf({ category, value, logs, output, error, paused }: CodeResult): CodeReport {
  const report = {
    category,
    value,
    error,
    paused,
    ...(logs.length > 0 && { logs }),
    ...(output.length > 0 && { output }),
  };
  return JSON.parse(JSON.stringify(report, spell));
}
