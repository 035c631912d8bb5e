import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { assertStatus, Operator } from "../support/interop/operator.js";
import { itOnce, RELEASES } from "../support/interop/releases.js";
import { CHECKOUT, start } from "../support/processes.js";

const SHELL = fs.readFileSync(join(CHECKOUT, "cell/shell.js"), "utf8");
const WORDS = ["", "a b", "it's", '"', "$(echo x)", "`echo x`", "*", "~", "a\nb", "\\", "é😀", "#"];

/** Templates whose value a shell would not read as one quoted word, or that have no text to pass. */
const REFUSED = [
  '"${"a"}"',
  "'${1}'",
  "\\\\\\ $${1}",
  "# ${1}",
  "<<E\n${1}\nE",
  "$((${1}))",
  "\\`${1}\\`",
  '"$(echo "${1}")"',
  "\\${x:-${1}}",
  "$'\\' ${1}'",
  "<\\\n<E\n${1}\nE",
  "${[]}/",
  "a${[1]}",
  ...["undefined", "null", "NaN", "{}", "true", "[[1]]", "Array(1)", '"\\0"', '"\\ud800"'].map(
    (value) => `\${${value}}`,
  ),
];

for (const release of RELEASES) {
  describe(`a job's shell and types, on ${release.version}`, () => {
    /** What each expression resolves to, or the fields of its error. */
    async function evaluate(
      expressions,
      { tools = ["exec_command", "write_stdin"], shell = SHELL } = {},
    ) {
      const operator = new Operator(release);
      const job = `import { sh } from "./shell.mjs";
        const fields = (error) => ({ ...error, name: error.name, message: error.message, output: error.output?.slice(0, 99) });
        for (const each of [${expressions.map((each) => `() => ${each}`).join()}]) text([await each().catch(fields)]);`;
      const grants = { tools, sandbox: "any" };
      const program = operator.programOf({ "job.mjs": job, "shell.mjs": shell }, { grants });
      operator.write("job.ref", JSON.stringify(program));
      const result = await operator.run("job", "--json");
      assertStatus(result, 0);
      return JSON.parse(result.stdout).output.map(({ text }) => JSON.parse(text)[0]);
    }

    it("passes every value as one word, and the template as it is written", async () => {
      const results = await evaluate([
        `sh\`printf '%s\\0' \${${JSON.stringify(WORDS)}} \${[]} x\${"a b"}y \${-1.5} \${7n}\``,
        'sh`x=1; echo "\\${x} $x" \\\n $(echo ${"a;b"}) | sed \'s/\\(a\\);/\\1+/\'`',
        'sh.with({ workdir: "/usr" }).with({ shell: "/bin/sh" })`pwd`',
      ]);
      assert.deepEqual(results, [
        [...WORDS, "xa by", "-1.5", "7", ""].join("\0"),
        "1 1 a+b\n",
        "/usr\n",
      ]);
    });

    itOnce(release, "refuses what it cannot quote, and a missing grant", async () => {
      const calls = [...REFUSED.map((text) => `sh\`echo ${text}\``), 'sh("echo")'];
      const errors = await evaluate(calls);
      assert.equal(errors.length, calls.length);
      for (const [i, error] of errors.entries()) {
        assert.match(`${error.name} ${error.message}`, /^TypeError sh /, calls[i]);
      }
      const [ungranted] = await evaluate(["sh`true`"], { tools: ["exec_command"] });
      assert.match(ungranted.message, /grant both/);
    });

    it("waits for the end, and throws on a bad status or cut output", async () => {
      const shell = SHELL.replace("START_MS = 30_000", "START_MS = 250");
      const [slow, whole, lookalike, failed, ...cut] = await evaluate(
        [
          "sh`echo a; sleep 1; echo b`",
          "sh`printf %1048576s x`.then((output) => output.length)",
          "sh`echo; echo ... 5 bytes omitted ...`",
          "sh`sleep 1; echo oops >&2; exit 3`",
          "sh`seq 400000`",
          "sh`sleep 1; seq 400000`",
          "sh.with({ max_output_tokens: 10 })`seq 999`",
          "sh`printf '\\303'; sleep 2; printf '\\251'`",
        ],
        { shell },
      );
      assert.deepEqual(
        [slow, whole, lookalike],
        ["a\nb\n", 2 ** 20, "\n... 5 bytes omitted ...\n"],
      );
      assert.partialDeepStrictEqual(failed, { name: "ShellError", exitCode: 3, output: "oops\n" });
      assert.match(failed.message, /ended with status 3:\noops$/);
      assert.deepEqual(
        cut.map(({ exitCode, isCut }) => [exitCode, isCut]),
        Array.from({ length: 4 }, () => [0, true]),
      );
    });

    it("declares only what Codex's own declarations have", async () => {
      const names = ["exec_command", "write_stdin", "apply_patch", "view_image"];
      const [tools] = await evaluate(["Promise.resolve(ALL_TOOLS)"], { tools: names });
      const members = tools.map(
        ({ description }) => /declare const tools: (\{.*\});\n```/s.exec(description)[1],
      );
      const project = new Operator(release);
      fs.mkdirSync(project.path("node_modules"));
      fs.symlinkSync(CHECKOUT, project.path("node_modules/sealrun"));
      const config = {
        extends: join(CHECKOUT, "examples/typescript/tsconfig.json"),
        compilerOptions: { skipLibCheck: false },
        files: ["check.ts"],
      };
      project.write("tsconfig.json", JSON.stringify(config));
      project.write(
        "check.ts",
        `import "sealrun/cell/codex";
        import { sh } from "sealrun/shell";
        type Real = ${members.join(" & ")};
        // With every field required, one that Codex lacks is an error too.
        type Strict<Tools> = { [Name in keyof Tools]: Tools[Name] extends (input: infer In) => Promise<infer Out>
          ? [(input: In) => Out, (key: keyof In) => Required<Out>] : never };
        declare const real: Strict<Real>;
        export const ours: Strict<SealrunTools> = real;
        export const names: (keyof SealrunTools)[] = ${JSON.stringify(names)};
        // @ts-expect-error
        await sh\`echo \${undefined}\`;`,
      );
      assertStatus(
        await start(join(CHECKOUT, "node_modules/.bin/tsc"), ["-p", project.root]).done,
        0,
      );
    });
  });
}
