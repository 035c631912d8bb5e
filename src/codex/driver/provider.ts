// A model that only follows a script: call `exec` once, wait for the cell to end, and stop.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import * as v from "valibot";
import { override } from "../config/toml.js";

export const PROVIDER_ID = "sealrun-script";
/** A model that both verified releases know, so that they offer `apply_patch`. */
export const MODEL = "gpt-5.6-sol";
/** Codex's own host would take this for JavaScript, and throw. */
export const TRIGGER = "sealrun_run";
const YIELD_MS = 600_000;

const Output = v.union([v.string(), v.array(v.object({ text: v.optional(v.string(), "") }))]);
const Request = v.object({
  input: v.array(v.object({ type: v.optional(v.string()), output: v.optional(Output) })),
});

export interface Provider extends Disposable {
  overrides: string[];
  /** What Codex last told the model of the cell. */
  lastToolOutput: string;
}

function nextItem(toolOutputs: string[]): object {
  const last = toolOutputs.at(-1);
  const call_id = `call-${toolOutputs.length}`;
  if (last === undefined) {
    return {
      type: "custom_tool_call",
      call_id,
      name: "exec",
      input: `// @exec: {"yield_time_ms":${YIELD_MS}}\n${TRIGGER}`,
    };
  }
  const cell_id = /^Script running with cell ID (\S+)/.exec(last)?.[1];
  if (cell_id === undefined) {
    return { type: "message", role: "assistant", content: [{ type: "output_text", text: "done" }] };
  }
  return {
    type: "function_call",
    call_id,
    name: "wait",
    arguments: JSON.stringify({ cell_id, yield_time_ms: YIELD_MS }),
  };
}

export async function startProvider(): Promise<Provider> {
  // Other users can reach loopback. Each answer depends on its request alone, so none can steer it.
  const server = createServer(async (request, response) => {
    const body = request.url === "/v1/responses" ? await json(request).catch(() => null) : null;
    const parsed = v.safeParse(Request, body);
    if (!parsed.success) return void response.writeHead(404).end();
    const outputs = parsed.output.input.flatMap(({ type, output = "" }) => {
      if (!type?.endsWith("_call_output")) return [];
      return [typeof output === "string" ? output : output.map(({ text }) => text).join("")];
    });
    provider.lastToolOutput = outputs.at(-1) ?? "";
    const events = [
      { type: "response.output_item.done", item: nextItem(outputs) },
      { type: "response.completed", response: { id: `response-${outputs.length}` } },
    ];
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const address = server.address();
  const url = `http://127.0.0.1:${typeof address === "object" ? address?.port : 0}/v1`;
  const fields = {
    name: PROVIDER_ID,
    base_url: url,
    wire_api: "responses",
    request_max_retries: 0n,
    stream_max_retries: 0n,
  };
  const provider: Provider = {
    lastToolOutput: "",
    overrides: [
      override("model", MODEL),
      override("model_provider", PROVIDER_ID),
      ...Object.entries(fields).map(([name, value]) =>
        override(`model_providers.${PROVIDER_ID}.${name}`, value),
      ),
    ],
    [Symbol.dispose]: () => server.close().closeAllConnections(),
  };
  return provider;
}
