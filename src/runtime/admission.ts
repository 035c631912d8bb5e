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

type Rules = Pick<CellSetup, "limits" | "allowEval" | "globals" | "reuseKey">;

export function admitSource(
  request: CellRequest,
  { limits, allowEval, globals, reuseKey }: Rules,
  pool: Pool,
): Admission | Ending {
  const source = request.program;
  if (Buffer.byteLength(source) > limits.sourceBytes) return limitEnding("sourceBytes", limits);
  const rules = { limits, allowEval, globals, reuseKey };
  if (!request.code) return { pool, source, setupJson: setupJson(request, rules) };
  const code = { text: source, dialect: request.code.dialect };
  return { pool, source: "", setupJson: setupJson(request, { ...rules, allowEval: true, code }) };
}

export function admitReference(
  request: CellRequest,
  { limits, allowEval, globals }: Rules,
  pool: Pool | undefined,
  policy: Policy,
  { reference, refusal = "invalid_request" }: Attester,
): Admission | Ending {
  if (!pool) return { category: "unavailable" };
  if (!reference) return { category: refusal };
  const sealed = { reference, policy };
  return {
    pool,
    source: "",
    setupJson: setupJson(request, { limits, allowEval, globals, sealed }),
  };
}

function setupJson(request: CellRequest, setup: Omit<CellSetup, "tools">): string {
  const tools = request.tools.map(({ name, description, signature }) => ({
    name,
    description,
    signature,
  }));
  return JSON.stringify({ ...setup, tools } satisfies CellSetup);
}
