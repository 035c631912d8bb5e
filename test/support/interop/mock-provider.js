// A scripted model behind the Responses API.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

export const exec = (id, input) => ({ type: "custom_tool_call", call_id: id, name: "exec", input });

export const wait = (id, options) => ({
  type: "function_call",
  call_id: id,
  name: "wait",
  arguments: JSON.stringify(options),
});

export const say = (text) => ({
  type: "message",
  role: "assistant",
  content: [{ type: "output_text", text }],
});

/** Answers each request with the next step: an item, or a function from the request to an item. */
export async function startProvider(steps) {
  const requests = [];
  const authorizations = [];
  const server = createServer((request, response) => void answer(request, response));

  async function answer(request, response) {
    if (request.method !== "POST" || request.url !== "/v1/responses") {
      return response.writeHead(404).end();
    }
    authorizations.push(request.headers.authorization);
    const count = requests.push(await json(request));
    const step = steps[count - 1];
    if (!step) return response.writeHead(400).end("the script has no more steps");
    const item = typeof step === "function" ? await step(requests[count - 1]) : step;
    const events = [
      { type: "response.output_item.done", item },
      { type: "response.completed", response: { id: `response-${count}` } },
    ];
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""));
  }

  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}/v1`,
    requests,
    authorizations,
    /** All the text that the model has been shown in answer to one of its calls. */
    outputOf: (id) =>
      (requests.at(-1)?.input ?? [])
        .filter((item) => item.call_id === id && item.type.endsWith("_output"))
        .flatMap(({ output }) => output)
        .map((part) => part.text ?? part)
        .join("\n"),
    [Symbol.dispose]: () => server.close().closeAllConnections(),
  };
}
