// OpenTelemetry spans for runs and calls, if the application has set up tracing. They are made where
// the tools run, so a remote run has them too, and a tool's own spans lie beneath its call's.
// None holds code, an input, a result or an error's text.
import { createRequire } from "node:module";
import type * as OpenTelemetry from "@opentelemetry/api";
import type { Ending } from "../backend/backend.js";
import { VERSION } from "../generated/build.js";
import { orElse } from "../plumbing/or-else.js";

/** Where every copy of the API keeps what an SDK has registered. */
const REGISTRY = Symbol.for("opentelemetry.js.api.1");

let loaded: { api: typeof OpenTelemetry | undefined } | undefined;

function startSpan(name: string, attributes: OpenTelemetry.Attributes) {
  if (!Reflect.get(globalThis, REGISTRY)?.trace) return undefined;
  const load = (): typeof OpenTelemetry => createRequire(import.meta.url)("@opentelemetry/api");
  const { api } = (loaded ??= { api: orElse(load, undefined) });
  if (!api) return undefined;
  const span = api.trace.getTracer("sealrun", VERSION).startSpan(name, { attributes });
  return {
    within: <Result>(work: () => Result): Result =>
      api.context.with(api.trace.setSpan(api.context.active(), span), work),
    end(outcome: string, isError: boolean): void {
      span.setAttribute("sealrun.outcome", outcome);
      if (isError) {
        span.setAttribute("error.type", outcome).setStatus({ code: api.SpanStatusCode.ERROR });
      }
      span.end();
    },
  };
}

export type CallSpan = ReturnType<typeof startSpan>;

export function startCallSpan(tool: string, callId: number): CallSpan {
  return startSpan(`execute_tool ${tool}`, {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": tool,
    "gen_ai.tool.call.id": String(callId),
    "gen_ai.tool.type": "function",
  });
}

export async function inRunSpan<Result extends Pick<Ending, "category" | "paused">>(
  kind: string,
  run: () => Promise<Result>,
): Promise<Result> {
  const span = startSpan("sealrun run", { "sealrun.kind": kind });
  if (!span) return await run();
  try {
    const result = await span.within(run);
    const outcome = result.paused ? "paused" : result.category;
    span.end(outcome, outcome !== "completed" && outcome !== "paused");
    return result;
  } catch (error) {
    span.end("rejected", true);
    throw error;
  }
}
