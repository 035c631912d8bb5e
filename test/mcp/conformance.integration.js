// The scenarios of @modelcontextprotocol/conformance that apply. sealrun has no resources, prompts,
// sampling or logging, answers no server's questions, and serves only stdio.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { CHECKOUT, CLI, start } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";

const CLIENT_SCENARIOS = `initialize tools_call sse-retry auth/metadata-default auth/metadata-var1
  auth/metadata-var2 auth/metadata-var3 auth/scope-from-www-authenticate auth/scope-from-scopes-supported
  auth/scope-omitted-when-undefined auth/scope-step-up auth/scope-retry-limit auth/token-endpoint-auth-basic
  auth/token-endpoint-auth-post auth/token-endpoint-auth-none auth/pre-registration
  auth/2025-03-26-oauth-endpoint-fallback auth/resource-mismatch
  auth/offline-access-scope auth/offline-access-not-supported`.split(/\s+/);

const SERVER_SCENARIOS = `server-initialize ping tools-list tools-call-simple-text tools-call-image
  tools-call-audio tools-call-error tools-call-with-progress json-schema-2020-12`.split(/\s+/);

/** A second of silence: a shorter clip would be left out. */
const WAVE = Buffer.concat([
  Buffer.from(
    "RIFF\x64\x1f\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x40\x1f\0\0\x40\x1f\0\0\x01\0\x08\0data\x40\x1f\0\0",
    "latin1",
  ),
  Buffer.alloc(8000),
]);
const SCHEMA = {
  $schema: "https://json-schema.org/draft/2020-12/schema",
  type: "object",
  $defs: { address: { type: "object", properties: { city: { type: "string" } } } },
  properties: { name: { type: "string" }, address: { $ref: "#/$defs/address" } },
  additionalProperties: false,
};
/** The tools that the scenarios call, as programs. */
const PROGRAMS = {
  test_simple_text: 'text("This is a simple text response for testing.")',
  test_image_content: 'image("data:image/png;base64,AAAA")',
  test_audio_content: `audio("data:audio/wav;base64,${WAVE.toString("base64")}")`,
  test_error_handling: "throw 1",
  test_tool_with_progress:
    "for (const n of [0, 50, 100]) { notify(n); await new Promise((wake) => setTimeout(wake, 50)); }",
  json_schema_2020_12_tool: "1",
};

/** The suite speaks only HTTP, so this passes each session's messages to a server of its own. */
async function startRelay(args) {
  const sessions = new Map();
  async function open() {
    const inner = new StdioClientTransport({ command: process.execPath, args });
    const id = crypto.randomUUID();
    const outer = new StreamableHTTPServerTransport({ sessionIdGenerator: () => id });
    let relatedRequestId;
    const relay = {
      onmessage(message) {
        relatedRequestId = message.id;
        void inner.send(message);
      },
    };
    Object.assign(outer, relay);
    Object.assign(inner, {
      onmessage: (message) => void outer.send(message, "id" in message ? {} : { relatedRequestId }),
    });
    await inner.start();
    sessions.set(id, { inner, outer });
    return outer;
  }
  const server = createServer(async (request, response) => {
    const transport = sessions.get(request.headers["mcp-session-id"])?.outer ?? (await open());
    await transport.handleRequest(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}/`,
    async [Symbol.asyncDispose]() {
      server.close().closeAllConnections();
      for (const { inner } of sessions.values()) await inner.close();
    },
  };
}

describe("MCP's conformance suite", () => {
  const scratch = useScratch();

  const suite = join(CHECKOUT, "node_modules/.bin/conformance");
  const command = `${process.execPath} ${join(import.meta.dirname, "conformance-client.js")}`;
  const check = (...args) => start(suite, args, { cwd: scratch.root }).done;

  async function assertPasses(...args) {
    const { status, stdout, stderr } = await check(...args);
    assert.equal(status, 0, stdout + stderr);
    assert.match(stdout + stderr, /Passed: ([1-9]\d*)\/\1, 0 failed/);
  }

  for (const scenario of CLIENT_SCENARIOS) {
    it(`passes the client in ${scenario}`, () =>
      assertPasses("client", "--command", command, "--scenario", scenario));
  }

  it("fails the client in one scenario, whose metadata names another issuer than RFC 8414 allows", async () => {
    const scenario = "auth/2025-03-26-oauth-metadata-backcompat";
    const { stdout, stderr } = await check("client", "--command", command, "--scenario", scenario);
    assert.match(stdout + stderr, /the login to "t" failed: Issuer mismatch/);
  });

  for (const scenario of SERVER_SCENARIOS) {
    it(`passes the server in ${scenario}`, async () => {
      const files = Object.entries(PROGRAMS).map(([name, source]) => {
        const fields = {
          name,
          description: name,
          ...(name.includes("schema") && { input: SCHEMA }),
        };
        return scratch.write(
          `${name}.json`,
          JSON.stringify(scratch.programOf({ [`${name}.mjs`]: source }, fields)),
        );
      });
      await using relay = await startRelay([CLI, "mcp", ...files, "--root", scratch.root]);
      await assertPasses("server", "--url", relay.url, "--scenario", scenario);
    });
  }
});
