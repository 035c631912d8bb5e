// Whatever goes wrong at an entry point, the caller gets a `SealrunError` with a code.
import assert from "node:assert/strict";
import { createRuntime, pin, SealrunError, verify } from "sealrun";
import { connect } from "sealrun/client";
import { connectMcp } from "sealrun/mcp";
import { freePort } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";

describe("an error that a caller sees", () => {
  const scratch = useScratch();
  const absent = () => scratch.path("absent/file");
  const junk = () => scratch.write("junk", "junk");
  const inRoot = (more) => ({ root: scratch.root, ...more });
  const job = () => scratch.programOf({ "job.mjs": "text(1)" });
  const server = (entry) => connectMcp({ mcpServers: { t: entry } });
  async function withRuntime(act, options) {
    await using runtime = createRuntime(inRoot(options));
    return await act(runtime);
  }
  async function reportedError(options) {
    let error;
    const onToolCall = (report) => ({ error } = report);
    await withRuntime((runtime) => runtime.runCode("await tools.act()"), {
      ...options,
      onToolCall,
    });
    throw error;
  }

  // oxfmt-ignore
  const CASES = {
    invalid_settings: {
      "a missing root": () => createRuntime({ root: absent() }),
      "a file as the root": () => pin(junk(), { root: junk() }),
      "a missing signing key": () => createRuntime(inRoot({ signingKey: absent() })),
      "a signing key that is none": () => createRuntime(inRoot({ signingKey: junk() })),
      "a journal in no directory": () => withRuntime((runtime) => runtime.runRaw("1", { journal: absent() })),
      "a journal that exists": () => withRuntime((runtime) => runtime.runCode("1", { journal: junk() })),
      "a missing journal": () => withRuntime((runtime) => runtime.resume(absent())),
      "a directory as a journal": () => withRuntime((runtime) => runtime.resume(scratch.root)),
      "a host's URL that is none": () => connect("nowhere"),
      "a missing file of MCP servers": () => connectMcp(absent()),
      "a file of MCP servers that is none": () => connectMcp(junk()),
      "an MCP server with no command": () => server({}),
    },
    invalid_request: {
      "a reference that is none": () => verify("junk", inRoot()),
      "a program that is none": () => withRuntime((runtime) => runtime.asTool("junk")),
      "a journal that is none": () => withRuntime((runtime) => runtime.resume(junk())),
    },
    path_refused: {
      "a missing file": () => pin(absent(), inRoot()),
      "a directory as the file": () => pin(scratch.root, inRoot()),
    },
    approval_refused: {
      "approvers that cannot be read": () => verify(job(), inRoot({ policy: { approvers: absent() } })),
    },
    unavailable: {
      "a receipt with no key": () => withRuntime((runtime) => runtime.run(job(), { receipt: true })),
      "an MCP server that cannot start": () => server({ command: absent() }),
    },
    host_failure: {
      "a host that cannot start": () => connect({ command: absent(), protocol: "framed" }),
      "a gRPC host that cannot start": () => connect({ command: absent(), protocol: "grpc" }),
      "a host that does not listen": async () => connect(`ws://127.0.0.1:${await freePort()}`),
    },
    closed: {
      "a closed runtime": () => withRuntime((runtime) => runtime.close().then(() => runtime.runRaw("1"))),
    },
    declined: {
      "a call that `approve` declines": () => reportedError({ tools: { act() {} }, approve: () => false }),
    },
  };

  for (const [code, causes] of Object.entries(CASES)) {
    for (const [cause, provoke] of Object.entries(causes)) {
      it(`is ${code} for ${cause}`, async () => {
        await assert.rejects(async () => provoke(), { constructor: SealrunError, code });
      });
    }
  }
});
