import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { json, text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { createMcpHandler, fromJsonSchema, McpServer } from "@modelcontextprotocol/server";
import { createRuntime } from "sealrun";
import { connectMcp } from "sealrun/mcp";
import { callOf, useWarnings } from "../../support/mcp.js";
import { CHECKOUT, until } from "../../support/processes.js";
import { useScratch } from "../../support/scratch.js";

const JSON_TYPE = { "content-type": "application/json" };
const EVENTS = { "content-type": "text/event-stream" };
const DONE = { content: [{ type: "text", text: "done" }] };
const replyTo = (id, result = DONE) => JSON.stringify({ jsonrpc: "2.0", id, result });

async function listen(handle) {
  const server = createServer((...args) => void handle(...args)).listen(0, "127.0.0.1");
  await once(server, "listening");
  const url = `http://127.0.0.1:${server.address().port}/`;
  return { url, [Symbol.dispose]: () => server.close().closeAllConnections() };
}

/** A server with sessions and the one tool `work`, whose response `answer` writes. */
async function serve(
  answer = (response, id) => response.writeHead(200, JSON_TYPE).end(replyTo(id)),
) {
  const state = { session: undefined, handshakes: 0, calls: [], isDown: false, headers: {} };
  const server = await listen(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(state.session ? 405 : 404).end();
    if (state.isDown && !request.headers["mcp-session-id"]) return response.writeHead(503).end();
    const { id, method, params } = await json(request);
    const send = (result, headers) =>
      response.writeHead(200, { ...JSON_TYPE, ...headers }).end(replyTo(id, result));
    state.headers = request.headers;
    if (method === "initialize") {
      state.session = `s${++state.handshakes}`;
      const { protocolVersion, clientInfo: serverInfo } = params;
      const result = { protocolVersion, serverInfo, capabilities: { tools: {} } };
      return send(result, { "mcp-session-id": state.session });
    }
    if (request.headers["mcp-session-id"] !== state.session) return response.writeHead(404).end();
    if (id === undefined) return response.writeHead(202).end();
    if (method === "tools/list") return send({ tools: [{ name: "work", inputSchema: {} }] });
    state.calls.push(params.arguments);
    return answer(response, id, params.arguments);
  });
  return Object.assign(state, server);
}

describe("an MCP server on HTTP", () => {
  const scratch = useScratch();
  const warnings = useWarnings();
  const connect = ({ url }) => connectMcp({ mcpServers: { t: { url } } });

  it("gets one new session when its own expires, and runs each call once", async () => {
    const held = Promise.withResolvers();
    using server = await serve(async (response, id, { isSlow }) => {
      if (isSlow) await held.promise;
      response.writeHead(200, JSON_TYPE).end(replyTo(id));
    });
    await using mcp = await connect(server);
    const slow = callOf(mcp, "work", { isSlow: true });
    await until(() => server.calls.length);
    server.session = undefined;
    const results = await Promise.all([1, 2, 3].map((n) => callOf(mcp, "work", { n })));
    held.resolve();
    assert.deepEqual([...results, await slow], [DONE, DONE, DONE, DONE]);
    assert.deepEqual([server.handshakes, server.calls.length], [2, 4]);
    assert.match(warnings(), /session expired/);

    Object.assign(server, { session: undefined, isDown: true });
    assert.match((await callOf(mcp, "work")).content[0].text, /HTTP 503/);
    server.isDown = false;
    assert.deepEqual(await callOf(mcp, "work"), DONE);
  });

  it("never repeats a call that may have run, and ends it whatever the response", async () => {
    const responses = [
      (response) => response.writeHead(500).end(),
      (response) => response.destroy(),
      (response) => response.writeHead(202).end(),
      (response) => response.writeHead(200, JSON_TYPE).end("[]"),
      (response) => response.writeHead(200, JSON_TYPE).end("<html>"),
      (response) => response.writeHead(200, JSON_TYPE).end(replyTo(0)),
      (response, id) => response.writeHead(200, EVENTS).write(`data: ${replyTo(id, 1)}\n\n`),
      (response) => {
        // The stream is resumed, and its session is gone by then.
        server.session = undefined;
        response.writeHead(200, EVENTS).end("id: 1\nretry: 1\ndata: \n\n");
      },
    ];
    using server = await serve((response, id, { n }) => responses[n](response, id));
    await using mcp = await connect(server);
    for (const n of responses.keys()) {
      await assert.rejects(
        callOf(mcp, "work", { n }),
        { code: "outcome_unknown" },
        `response ${n}`,
      );
    }
    assert.deepEqual([server.handshakes, server.calls.length], [1, responses.length]);
  });

  it("takes a refusal with a status below 500 for a failed call", async () => {
    using server = await serve((response) => response.writeHead(429).end("slow down"));
    await using mcp = await connect(server);
    const { isError, content } = await callOf(mcp, "work");
    assert.equal(isError, true);
    assert.match(content[0].text, /HTTP 429.*slow down/);
  });

  it("keeps the keys of its entry out of what a failed call tells", async () => {
    const key = "s3cret/key+1";
    using server = await serve((response, id, { status }) => {
      const { url, headers } = response.req;
      const message = `Cannot POST ${url} ${decodeURIComponent(url)} ${headers.authorization}`;
      const reply = JSON.stringify({ jsonrpc: "2.0", id, error: { code: -32000, message } });
      const page = `<p>${url.replaceAll("e", "&#101;")}</p>`;
      response.writeHead(status, JSON_TYPE).end(status === 200 ? reply : page);
    });
    for (const t of [
      { url: `${server.url}mcp?api_key=${encodeURIComponent(key)}` },
      { url: `${server.url}s/s3cret-in-path/mcp` },
      { url: server.url, headers: { authorization: `Bearer ${key}` } },
    ]) {
      await using mcp = await connectMcp({ mcpServers: { t } });
      for (const status of [200, 403, 502]) {
        const told = await callOf(mcp, "work", { status }).then(JSON.stringify, String);
        assert.match(told, status === 200 ? /Cannot POST.*\[hidden]/ : RegExp(`HTTP ${status}`));
        assert.doesNotMatch(told, /s3cr/);
      }
    }
    assert.match(warnings(), /HTTP 403: .*<p>/);
  });

  it("hides a key that a server repeats without the rest of its header", async () => {
    const key = "s3cret/key+1==";
    using server = await serve((response, id, { status }) => {
      const error = { code: -32000, message: `bad key ${key}` };
      response.writeHead(status, JSON_TYPE).end(JSON.stringify({ jsonrpc: "2.0", id, error }));
    });
    for (const headers of [
      { authorization: `Token ${key}` },
      { authorization: `Token token="${key}", realm=a` },
      { authorization: `Basic ${btoa(`me:${key}`)}` },
      { cookie: `a=1; session=${key}` },
    ]) {
      await using mcp = await connectMcp({ mcpServers: { t: { url: server.url, headers } } });
      assert.match(
        (await callOf(mcp, "work", { status: 200 })).content[0].text,
        /bad key \[hidden]$/,
      );
      await callOf(mcp, "work", { status: 403 });
    }
    assert.match(warnings(), /bad key \[hidden]/);
    assert.doesNotMatch(warnings(), /s3cr/);
  });

  it("says that a call was not sent if the connection is refused", async () => {
    const server = await serve();
    await using mcp = await connect(server).finally(() => server[Symbol.dispose]());
    await using runtime = createRuntime({ tools: mcp.tools });
    // The first call may still meet a connection that was open.
    await callOf(mcp, "work").catch(() => {});
    const { category, error } = await runtime.runCode("await tools.mcp__t__work()");
    assert.equal(category, "host_failure");
    assert.match(error.message, /was not sent: .*ECONNREFUSED/);
  });

  it("repeats a call after a 404 only if the 404 is not a reply to that call", async () => {
    using server = await serve((response, id, { isReply }) => {
      const error = { code: -32001, message: "no such thing" };
      const body = JSON.stringify({ jsonrpc: "2.0", id: isReply ? id : null, error });
      response.writeHead(404, JSON_TYPE).end(body);
    });
    await using mcp = await connect(server);
    await assert.rejects(callOf(mcp, "work", { isReply: true }), {
      code: "outcome_unknown",
      message: /HTTP 404.*no such thing/,
    });
    assert.equal(server.calls.length, 1);
    assert.equal((await callOf(mcp, "work")).isError, true);
    assert.deepEqual([server.handshakes, server.calls.length], [3, 3]);
  });

  it("takes no reply from an event of another type", async () => {
    using server = await serve(async (response, id) => {
      response.writeHead(200, EVENTS).write(`event: log\ndata: ${replyTo(id, { content: [] })}\n`);
      await sleep(700);
      response.end(`\nevent: message\ndata: ${replyTo(id)}\n\n`);
    });
    await using mcp = await connect(server);
    assert.deepEqual(await callOf(mcp, "work"), DONE);
  });

  it("finds a reply in a last event that lacks its empty line", async () => {
    using server = await serve((response, id) =>
      response.writeHead(200, EVENTS).end(`data: ${replyTo(id)}\n`),
    );
    await using mcp = await connect(server);
    assert.deepEqual(await callOf(mcp, "work"), DONE);
  });

  it("finds a reply in an event that never ends", async () => {
    using server = await serve((response, id) =>
      response.writeHead(200, EVENTS).write(`data: ${replyTo(id)}\n`),
    );
    await using mcp = await connect(server);
    assert.deepEqual(await callOf(mcp, "work"), DONE);
  });

  it("hangs up on a call that is cancelled", async () => {
    let closed;
    using server = await serve((response) => (closed = once(response, "close")));
    await using mcp = await connect(server);
    const controller = new AbortController();
    const call = callOf(mcp, "work", {}, controller);
    await until(() => server.calls.length);
    controller.abort();
    await assert.rejects(call, { name: "AbortError" });
    await closed;
  });

  it("waits for a call beyond the time limits of Node's fetch", async () => {
    using server = await serve(async (response, id, { isStream }) => {
      if (isStream) response.writeHead(200, EVENTS).flushHeaders();
      await sleep(2000);
      if (isStream) response.end(`data: ${replyTo(id)}\n\n`);
      else response.writeHead(200, JSON_TYPE).end(replyTo(id));
    });
    using silent = await listen(() => {});
    await using mcp = await connect(server);
    const keys = [2, 1].map((version) => Symbol.for(`undici.globalDispatcher.${version}`));
    const usual = new Map(
      keys.filter((key) => globalThis[key]).map((key) => [key, globalThis[key]]),
    );
    const [{ constructor: Agent }] = usual.values();
    const hasty = new Agent({ headersTimeout: 1, bodyTimeout: 1 });
    for (const key of usual.keys()) globalThis[key] = hasty;
    try {
      const calls = [true, false].map((isStream) => callOf(mcp, "work", { isStream }));
      const { cause } = await fetch(silent.url).catch((error) => error);
      assert.equal(cause.code, "UND_ERR_HEADERS_TIMEOUT");
      assert.deepEqual(await Promise.all(calls), [DONE, DONE]);
    } finally {
      for (const [key, dispatcher] of usual) globalThis[key] = dispatcher;
    }
  });

  it("gets the headers that Codex's config.toml gives it", async () => {
    using server = await serve();
    const toml = `[mcp_servers.t]\nurl = "${server.url}"\nbearer_token_env_var = "HOME"
      default_tools_approval_mode = "approve"
      http_headers = { A = "1", B = "2" }\nenv_http_headers = { b = "HOME", C = "SEALRUN_UNSET" }`;
    await using mcp = await connectMcp(scratch.write("config.toml", toml));
    await callOf(mcp, "work");
    const { a, b, c, authorization } = server.headers;
    const { HOME } = process.env;
    assert.deepEqual([a, b, c, authorization], ["1", HOME, undefined, `Bearer ${HOME}`]);
  });

  describe("that speaks only revision 2026-07-28", () => {
    it("is called, with the headers that its schema asks for", async () => {
      const properties = { region: { type: "string", "x-mcp-header": "Region" } };
      function create() {
        const server = new McpServer({ name: "new", version: "1" });
        const inputSchema = fromJsonSchema({ type: "object", properties });
        server.registerTool("work", { inputSchema }, () => DONE);
        return server;
      }
      const handler = createMcpHandler(create, { legacy: "reject" });
      let region;
      using server = await listen(async (request, response) => {
        const { method, headers } = request;
        region = headers["mcp-param-region"];
        const body = await text(request);
        const answer = await handler.fetch(new Request(server.url, { method, headers, body }));
        response.writeHead(answer.status, Object.fromEntries(answer.headers));
        response.end(await answer.text());
      });
      await using mcp = await connect(server);
      assert.deepEqual([await callOf(mcp, "work", { region: "eu" }), region], [DONE, "eu"]);
    });

    it("is called on stdio too", async () => {
      const source = `import { McpServer } from "@modelcontextprotocol/server";
        import { serveStdio } from "@modelcontextprotocol/server/stdio";
        serveStdio(() => {
          const server = new McpServer({ name: "new", version: "1" });
          server.registerTool("work", {}, () => (${JSON.stringify(DONE)}));
          return server;
        }, { legacy: "reject" });`;
      const args = ["--input-type=module", "-e", source];
      const t = { command: process.execPath, args, cwd: CHECKOUT };
      await using mcp = await connectMcp({ mcpServers: { t } });
      assert.deepEqual(await callOf(mcp, "work"), DONE);
    });
  });
});
