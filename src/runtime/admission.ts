// Decides whether a program may go to a worker. For a reference these are steps 1 and 2 of the
// contract, which touch no file.
import type { Policy } from "../config/settings.js";
import type { Category } from "../contract/attestation.js";
import type { CellRequest, Ending } from "../contract/cell.js";
import { SealrunError } from "../contract/errors.js";
import { parseReference } from "../contract/reference.js";
import type { CellSetup } from "../worker/messages.js";
import { limitEnding } from "./limit-endings.js";
import type { Pool } from "./pool.js";

export interface Admission {
  pool: Pool;
  setupJson: string;
  source: string;
}

type Rules = Pick<CellSetup, "limits" | "allowEval">;

export function admitSource(
  request: CellRequest,
  { limits, allowEval }: Rules,
  pool: Pool,
): Admission | Ending {
  const source = request.program;
  if (Buffer.byteLength(source) > limits.sourceBytes) return limitEnding("sourceBytes", limits);
  return { pool, source, setupJson: setupJson(request, { limits, allowEval }) };
}

export function admitReference(
  request: CellRequest,
  { limits, allowEval }: Rules,
  pool: Pool | undefined,
  policy: Policy,
): Admission | Ending {
  if (!pool) return { category: "unavailable" };
  try {
    const sealed = { reference: parseReference(request.program, limits.sourceBytes), policy };
    return { pool, source: "", setupJson: setupJson(request, { limits, allowEval, sealed }) };
  } catch (error) {
    const isOtherVersion = error instanceof SealrunError && error.code === "unsupported_version";
    const category: Category = isOtherVersion ? "unsupported_version" : "invalid_request";
    return { category };
  }
}

function setupJson(request: CellRequest, setup: Omit<CellSetup, "tools">): string {
  const tools = request.tools.map(({ name, description, signature }) => ({
    name,
    description,
    signature,
  }));
  return JSON.stringify({ ...setup, tools } satisfies CellSetup);
}
