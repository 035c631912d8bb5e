// An authorization server and an MCP server that it protects, on two ports of loopback. It rotates
// refresh tokens, and ends a login whose old one is used again.
import { createHash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

async function listen(handle) {
  const server = createServer(async (request, response) => {
    const url = new URL(request.url, `http://${request.headers.host}`);
    const [status, body, headers] = (await handle(url, request, await text(request))) ?? [404];
    response.writeHead(status, { "content-type": "application/json", ...headers });
    response.end(JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    origin: `http://127.0.0.1:${server.address().port}`,
    close: () => server.close().closeAllConnections(),
  };
}

export async function startProtectedServer() {
  const state = { issued: [], refreshes: 0, calls: [], headersAtIssuer: [], isRevoked: false };
  let access, refresh, challenge;

  function issue() {
    [access, refresh] = [`access-${randomUUID()}`, `refresh-${randomUUID()}`];
    state.issued.push(access, refresh);
    return { access_token: access, refresh_token: refresh, token_type: "Bearer", expires_in: 3600 };
  }

  function grant(form) {
    const verifier = createHash("sha256")
      .update(form.get("code_verifier") ?? "")
      .digest("base64url");
    if (form.get("code") === "the-code" && verifier === challenge) return [200, issue()];
    state.isRevoked ||= form.get("refresh_token") !== refresh;
    if (state.isRevoked) {
      return [400, { error: "invalid_grant", error_description: `no to ${form}` }];
    }
    state.refreshes++;
    return [200, issue()];
  }

  const issuer = await listen(({ origin, pathname, searchParams: query }, { headers }, body) => {
    state.headersAtIssuer.push(...Object.keys(headers));
    if (pathname === "/token" && state.hangs-- > 0) return new Promise(() => {});
    if (pathname === "/token") return grant(new URLSearchParams(body));
    if (pathname === "/register") return [201, { ...JSON.parse(body), client_id: "the-client" }];
    if (pathname === "/authorize") {
      challenge = query.get("code_challenge");
      const answer = state.isDenying ? "error=access_denied" : "code=the-code";
      return [
        302,
        {},
        { location: `${query.get("redirect_uri")}?${answer}&state=${query.get("state")}` },
      ];
    }
    if (pathname !== "/.well-known/oauth-authorization-server") return undefined;
    const endpoints = {
      authorization_endpoint: `${origin}/authorize`,
      token_endpoint: `${origin}/token`,
      registration_endpoint: `${origin}/register`,
    };
    return [
      200,
      {
        issuer: origin,
        ...endpoints,
        response_types_supported: ["code"],
        code_challenge_methods_supported: ["S256"],
      },
    ];
  });

  const resource = await listen(({ origin, pathname }, { method: verb, headers }, body) => {
    if (pathname === "/about") {
      return [200, { resource: `${origin}/mcp`, authorization_servers: [issuer.origin] }];
    }
    const { authorization } = headers;
    if (!access || authorization !== `Bearer ${access}`) {
      return [
        401,
        { error: `not ${authorization}` },
        { "www-authenticate": `Bearer resource_metadata="${origin}/about"` },
      ];
    }
    if (verb !== "POST") return [405];
    const { id, method, params } = JSON.parse(body);
    const reply = (result) => [200, { jsonrpc: "2.0", id, result }];
    if (method === "initialize") {
      return reply({
        protocolVersion: params.protocolVersion,
        serverInfo: params.clientInfo,
        capabilities: { tools: {} },
      });
    }
    if (method === "tools/list") {
      return reply({ tools: [{ name: "work", inputSchema: { type: "object" } }] });
    }
    if (method !== "tools/call") return [202];
    const { fault, expires } = params.arguments;
    state.calls.push({ ...params.arguments, headers });
    if (expires) access = "expired";
    if (fault === "http") return [400, { error: `bad request from ${authorization}` }];
    if (fault === "rpc") {
      return [200, { jsonrpc: "2.0", id, error: { code: -32000, message: authorization } }];
    }
    return reply({ content: [{ type: "text", text: `done for ${authorization}` }] });
  });

  return Object.assign(state, {
    url: `${resource.origin}/mcp`,
    issue,
    expire: () => (access = "expired"),
    [Symbol.dispose]: () => [issuer, resource].forEach(({ close }) => close()),
  });
}
