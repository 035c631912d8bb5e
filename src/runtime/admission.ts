// Decides whether a program may go to a worker. For a reference these are steps 1 and 2 of the
// contract, which touch no file.
import type { CellSetup } from "../ipc/messages.js";
import type { Attester } from "../seal/attester.js";
import type { Policy } from "../seal/authenticate.js";
import type { CellRequest, Ending } from "../session/backend.js";
import { limitEnding } from "./limit-endings.js";
import type { Pool } from "./pool.js";

export interface Admission {
  pool: Pool;
  setupJson: string;
  source: string;
}

type Rules = Pick<CellSetup, "limits" | "allowEval" | "reuseKey">;

export function admitSource(
  request: CellRequest,
  { limits, allowEval, reuseKey }: Rules,
  pool: Pool,
): Admission | Ending {
  const source = request.program;
  if (Buffer.byteLength(source) > limits.sourceBytes) return limitEnding("sourceBytes", limits);
  return { pool, source, setupJson: setupJson(request, { limits, allowEval, reuseKey }) };
}

export function admitReference(
  request: CellRequest,
  { limits, allowEval }: Rules,
  pool: Pool | undefined,
  policy: Policy,
  { reference, refusal = "invalid_request" }: Attester,
): Admission | Ending {
  if (!pool) return { category: "unavailable" };
  if (!reference) return { category: refusal };
  const sealed = { reference, policy };
  return { pool, source: "", setupJson: setupJson(request, { limits, allowEval, sealed }) };
}

function setupJson(request: CellRequest, setup: Omit<CellSetup, "tools">): string {
  const tools = request.tools.map(({ name, description, signature }) => ({
    name,
    description,
    signature,
  }));
  return JSON.stringify({ ...setup, tools } satisfies CellSetup);
}
