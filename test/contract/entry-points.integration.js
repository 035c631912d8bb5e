// The strict rules at each entry point but the library's, which test/contract/rules.test.js has, and Codex's.
import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { jsonSchema } from "ai";
import { createRuntime } from "sealrun";
import { createCodeTool } from "sealrun/ai";
import { connect } from "sealrun/client";
import { createSealrunExecutor } from "sealrun/cloudflare";
import { createSealrunTransport } from "sealrun/mastra";
import { createSealrunDriver } from "sealrun/tanstack";
import { z } from "zod";
import { hostOn, STDIO_TRANSPORTS } from "../support/hosts.js";
import { CHECKOUT, CLI, cli } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";
import { itKeepsStrictRules, useActsFile } from "../support/strict-cases.js";
import strictTools from "../support/strict-tools.js";

const TOOLS_FILE = join(CHECKOUT, "test/support/strict-tools.js");
/** One case of each rule, for an entry point that starts a process for each run. */
const SAMPLE =
  /main\(\)|a call waits on a timer|no call after|was lost|no NaN|huge Buffer|schema does not list|misses its schema/;

const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));
const FUNCTIONS = mapValues(strictTools, (tool) => tool.run ?? tool);
const fromCode = ({ category, error }) => ({ category, error: error?.message });
const asTools = (tools) =>
  `const tools = { ${Object.keys(tools).map((name) => `${name}: external_${name}`)} };`;

/** Each gives a function that runs code with the given tools, and tells of its error. */
const FRAMEWORKS = {
  tanstack: [
    createSealrunDriver,
    async (driver, code, tools) => {
      const bindings = Object.fromEntries(
        Object.entries(tools).map(([name, execute]) => [`external_${name}`, { execute }]),
      );
      const context = await driver.createContext({ bindings });
      return (await context.execute(asTools(tools) + code)).error?.message;
    },
  ],
  mastra: [
    createSealrunTransport,
    async (transport, code, tools) => {
      const { error } = await transport.run({
        program: asTools(tools) + code,
        toolIds: Object.keys(tools),
        dispatch: async (id, input) => tools[id](input),
        timeout: 30_000,
      });
      return error?.message;
    },
  ],
  cloudflare: [
    createSealrunExecutor,
    async (executor, code, fns) => (await executor.execute(code, [{ name: "tools", fns }])).error,
  ],
};

function codeTool(tools, options) {
  const given = mapValues(tools, (tool) => ({
    inputSchema: tool.inputSchema ? jsonSchema(tool.inputSchema) : z.looseObject({}),
    outputSchema: tool.outputSchema && jsonSchema(tool.outputSchema),
    execute: tool.run ?? tool,
  }));
  return createCodeTool({ tools: given, toolApproval: {}, ...options });
}

/**
 * `run(tools, hooks)` must have a cell call `tools.who`, and then pass the hooks that it takes. The
 * first caller has a user, since whatever it starts keeps its context, and the last has none.
 */
function itCallsBackAsItsCaller(run, hookNames = []) {
  it("runs every callback in the async context of its run's caller", async () => {
    const users = new AsyncLocalStorage();
    async function heardBy(user) {
      const heard = {};
      const hear = (name) => () => ((heard[name] ??= new Set()).add(users.getStore()), true);
      const who = async () => (hear("who")(), await sleep(5), hear("who")());
      const hooks = Object.fromEntries(hookNames.map((name) => [name, hear(name)]));
      await (user ? users.run(user, run, { who }, hooks) : run({ who }, hooks));
      const expected = ["who", ...hookNames].map((name) => [name, new Set([user])]);
      assert.deepEqual(heard, Object.fromEntries(expected));
    }
    await heardBy("ada");
    await Promise.all(Array.from({ length: 20 }, (_, index) => heardBy(`user ${index}`)));
    await heardBy(undefined);
  });
}

const WHO = "await tools.who({}); await tools.who({});";
const TELLS = `${WHO} notify("a"); text("b");`;
const HOOKS = ["approve", "onToolCall", "onNotification"];

describe("the strict rules", () => {
  const scratch = useScratch();
  const actsFile = useActsFile(scratch);
  const job = (source) => scratch.program("job.mjs", source);
  const program = (source) =>
    scratch.programOf({ "job.mjs": source }, { grants: { tools: Object.keys(strictTools) } });

  describe("in the library", () => {
    let runtime, telling;
    let journals = 0;
    before(() => {
      runtime = createRuntime({ root: scratch.root });
      telling = scratch.programOf({ "tells.mjs": TELLS }, { grants: { tools: ["who"] } });
    });
    after(() => runtime.close());

    describe("for a program with a journal, and its resume", () => {
      itKeepsStrictRules(actsFile, async (source) => {
        const journal = scratch.path(`${++journals}.jsonl`);
        const signal = AbortSignal.timeout(0);
        const held = mapValues(strictTools, (tool) => ({
          ...tool,
          run: () => new Promise(() => {}),
        }));
        const first = await runtime.run(program(source), { journal, signal, tools: held });
        const options = { tools: strictTools, onDoubt: () => "again" };
        const { category, cause } =
          first.category === "cancelled" ? await runtime.resume(journal, options) : first;
        return { category, cause };
      });
    });

    for (const [name, hooks, run] of [
      ["runCode", HOOKS, (options) => runtime.runCode(TELLS, options)],
      ["runRaw", [...HOOKS, "onOutput"], (options) => runtime.runRaw(TELLS, options)],
      ["run", [...HOOKS, "onOutput"], (options) => runtime.run(telling, options)],
      [
        "a run with a journal",
        HOOKS,
        (options) =>
          runtime.runCode(TELLS, { ...options, journal: scratch.path(`${++journals}.jsonl`) }),
      ],
      [
        "asTool",
        ["approve", "onToolCall"],
        (options) =>
          runtime.runCode("tools.job()", { tools: { job: runtime.asTool(telling, options) } }),
      ],
    ]) {
      describe(`for ${name}`, () => {
        itCallsBackAsItsCaller((tools, given) => run({ tools, ...given }), hooks);
      });
    }

    it("tells a tool of its cancellation in its own run's context", async () => {
      const users = new AsyncLocalStorage();
      const [called, heard] = [Promise.withResolvers(), []];
      const hear = () => heard.push(users.getStore());
      const hang = (_input, { signal }) =>
        new Promise(() => called.resolve(signal.addEventListener("abort", hear)));
      const session = runtime.openRawSession({ tools: { hang }, onToolCall: hear });
      const running = users.run("ada", () => session.runCode("tools.hang()"));
      await called.promise;
      await Promise.all([users.run("bob", () => session.close()), running]);
      assert.deepEqual(heard, ["ada", "ada"]);
    });
  });

  for (const transport of STDIO_TRANSPORTS) {
    describe(`in the client, over ${transport.name}`, () => {
      let host;
      before(async () => {
        host = await connect((await hostOn(transport, scratch)).target, { tools: strictTools });
      });
      after(() => host.close());

      describe("for a reference", () => {
        itKeepsStrictRules(actsFile, async (source) => ({
          category: (await host.run(job(source))).attestation.category,
        }));
      });
      describe("for runCode", () => {
        itCallsBackAsItsCaller((tools, hooks) => host.runCode(TELLS, { tools, ...hooks }), HOOKS);
        itKeepsStrictRules(actsFile, async (code) => fromCode(await host.runCode(code)));
      });
    });
  }

  describe("in sealrun exec", () => {
    async function exec(input) {
      const { status, stdout } = await cli(["exec", "-", "--json", "--tools", TOOLS_FILE], {
        input,
      });
      const { category, error } = JSON.parse(stdout);
      assert.equal(status, category === "completed" ? 0 : 1);
      return { category, error };
    }
    itKeepsStrictRules(actsFile, exec, { only: SAMPLE });
  });

  describe("in sealrun run", () => {
    async function run(source) {
      const args = ["run", "-", "--json", "--root", scratch.root, "--tools", TOOLS_FILE];
      const { status, stdout, stderr } = await cli(args, { input: JSON.stringify(job(source)) });
      const { category } = JSON.parse(stdout).attestation;
      assert.equal(status, category === "completed" ? 0 : 1);
      return { category, cause: stderr };
    }
    itKeepsStrictRules(actsFile, run, { only: SAMPLE });
  });

  describe("in sealrun mcp", () => {
    async function serve(...flags) {
      const client = new Client({ name: "test", version: "1" });
      const args = [CLI, "mcp", "--tools", TOOLS_FILE, ...flags];
      const env = { ACTS: actsFile() };
      await client.connect(new StdioClientTransport({ command: process.execPath, args, env }));
      return Object.assign(client, { [Symbol.asyncDispose]: () => client.close() });
    }
    const lastBlock = ({ content }) => JSON.parse(content.at(-1).text);

    describe("for a model's code", () => {
      let client;
      before(async () => (client = await serve("--code")));
      after(() => client.close());
      itKeepsStrictRules(actsFile, async (code) =>
        fromCode(lastBlock(await client.callTool({ name: "run_code", arguments: { code } }))),
      );
    });

    describe("for a program", () => {
      async function call(source) {
        const file = scratch.write("job.json", JSON.stringify(program(source)));
        await using client = await serve(file, "--root", scratch.root);
        const { attestation } = lastBlock(await client.callTool({ name: "job", arguments: {} }));
        return { category: attestation.category };
      }
      itKeepsStrictRules(actsFile, call, { only: SAMPLE });
    });
  });

  describe("in sealrun/ai", () => {
    const run = (code, tools, hooks) => codeTool(tools, hooks).execute({ code }, { messages: [] });
    itCallsBackAsItsCaller((tools, hooks) => run(WHO, tools, hooks), ["approve", "onToolCall"]);
    itKeepsStrictRules(actsFile, async (code) => fromCode(await run(code, strictTools)));
  });

  for (const [name, [create, run]] of Object.entries(FRAMEWORKS)) {
    describe(`in sealrun/${name}`, () => {
      let adapter;
      before(() => (adapter = create()));
      after(() => adapter.close());
      itCallsBackAsItsCaller((tools) => run(adapter, WHO, tools));
      itKeepsStrictRules(
        actsFile,
        async (code) => ({ error: await run(adapter, code, FUNCTIONS) }),
        { isFramework: true },
      );

      it("refuses code whose main() is never called", async () => {
        const main = "async function main() { await tools.list({}) }";
        // Cloudflare's own form of code is one function, which is called.
        const texts = [`const page = 1; ${main}`, ...(name === "cloudflare" ? [] : [main])];
        for (const code of texts) {
          assert.match(await run(adapter, code, FUNCTIONS), /main is defined but never called/);
        }
      });
    });
  }
});
