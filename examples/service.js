// A service that runs its users' code over MCP tools, and holds each write until its user agrees.
// Run as many instances as you like: node --import ./your-tracing.js service.js mcp.json
// They share only PostgreSQL, which the PG variables name. A proxy in front signs users in, and sets X-User.
//
//   GET  /tools?query=WORDS                    the declarations that a model needs
//   POST /runs/ID  { code, store? }            runs it, until it ends or has calls in `paused`
//   GET  /runs                                 the user's runs that wait, or that a crash interrupted
//   PUT  /runs/ID  { decisions: { 2: true } }  decides paused calls by their `callId`, and goes on
//                  { doubts: { 1: "again" } }  the same for calls that may or may not have happened
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { trace } from "@opentelemetry/api";
import { Pool } from "pg";
import { createRuntime, SealrunError } from "sealrun";
import { connectMcp } from "sealrun/mcp";
import { postgresJournals } from "sealrun/postgres";

const MAX_BODY_BYTES = 2 ** 20;
const STATUS = { host_failure: 500, unavailable: 503 };

const mcp = await connectMcp(process.argv[2]);
const journals = postgresJournals(new Pool());
const runtime = createRuntime({ tools: mcp.tools, journals });

/** A read goes ahead. Any other call follows its user's decision, or waits for one. */
const approveBy =
  (decisions) =>
  ({ annotations: { readOnlyHint, destructiveHint } = {} }, { callId }) => {
    if (readOnlyHint === true && !destructiveHint) return true;
    return typeof decisions?.[callId] === "boolean" ? decisions[callId] : "pause";
  };

async function route(request, tenant) {
  const { pathname, searchParams } = new URL(request.url, "http://service");
  const prefix = `${encodeURIComponent(tenant)}/`;
  const [, id] = /^\/runs\/([\w-]+)$/.exec(pathname) ?? [];
  if (pathname === "/tools") return runtime.searchTools(searchParams.get("query") ?? "");
  if (pathname === "/runs") return journals.listUnfinished({ prefix });
  if (!id || !(request.headers["content-length"] <= MAX_BODY_BYTES)) return undefined;
  const { code, store, decisions, doubts } = await json(request);
  const journal = prefix + id;
  if (request.method === "POST") {
    return runtime.runCode(code, { tenant, store, journal, approve: approveBy() });
  }
  if (request.method !== "PUT") return undefined;
  const onDoubt = ({ callId }) => doubts?.[callId];
  return runtime.resume(journal, { tenant, approve: approveBy(decisions), onDoubt });
}

async function respond(request) {
  const tenant = request.headers["x-user"];
  if (!tenant) return [401, { error: "sign in first" }];
  try {
    const body = await route(request, tenant);
    return body ? [200, body] : [404, { error: "there is no such thing" }];
  } catch (error) {
    console.error(error.message);
    if (!(error instanceof SealrunError)) return [400, { error: "the request is malformed" }];
    return [STATUS[error.code] ?? 409, { error: error.code }];
  }
}

const server = createServer((request, response) => {
  // Each run is a span beneath this one, and each call a span beneath its run.
  void trace.getTracer("service").startActiveSpan(request.method, async (span) => {
    const [status, body] = await respond(request);
    span.end();
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  });
}).listen(process.env.PORT ?? 3000, "127.0.0.1", () => console.log(server.address().port));
