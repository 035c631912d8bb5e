import { defineConfig } from "oxlint";

const BASE = ["generated", "plumbing", "contract"];
/** What each folder of src/ may import, all of it listed earlier. Only the CLI may import any. */
const IMPORTS: Record<string, string[]> = {
  plumbing: [],
  contract: ["generated", "plumbing"],
  config: BASE,
  protocol: BASE,
  target: BASE,
  "exec-server": [...BASE, "target"],
  source: [...BASE, "config"],
  worker: [...BASE, "config", "source"],
  runtime: [...BASE, "config", "source", "worker"],
  evidence: [...BASE, "runtime"],
  client: [...BASE, "protocol"],
  host: [...BASE, "protocol", "runtime"],
  listener: [...BASE, "config", "host", "runtime"],
  adapters: [...BASE, "config", "runtime"],
  mcp: [...BASE, "config", "evidence", "runtime"],
  codex: [...BASE, "config", "evidence", "exec-server", "host", "runtime", "source", "target"],
};

const RAW_SPAWN = {
  name: "node:child_process",
  importNames: ["spawn", "fork", "default"],
  message: "Use plumbing/spawn.ts, which is safe when no process starts.",
};

const layers = Object.entries(IMPORTS).map(([folder, allowed]) => {
  const others = [...Object.keys(IMPORTS), "cli"].filter((name) => !allowed.includes(name));
  const patterns = [
    { regex: `^(\\.\\./)+(${others.join("|")})/`, message: "Imports run one way." },
    ...(folder === "worker"
      ? []
      : [{ regex: "^isolated-vm$", message: "Only a worker has isolates." }]),
  ];
  const rule: ["error", object] = ["error", { patterns, paths: [RAW_SPAWN] }];
  return { files: [`src/${folder}/**`], rules: { "no-restricted-imports": rule } };
});

export default defineConfig({
  plugins: ["typescript", "unicorn", "oxc", "import"],
  categories: { correctness: "error", suspicious: "error" },
  rules: {
    curly: ["error", "multi-line"],
    "import/no-cycle": "error",
    "import/no-duplicates": "error",
    "import/no-unassigned-import": "off",
    "no-underscore-dangle": "off",
    "typescript/consistent-return": "off",
    "typescript/no-explicit-any": "error",
    "typescript/no-non-null-assertion": "error",
    "unicorn/consistent-function-scoping": "off",
  },
  overrides: [
    { files: ["src/**"], rules: { "no-restricted-imports": ["error", { paths: [RAW_SPAWN] }] } },
    ...layers,
    {
      files: ["**/*.js"],
      rules: {
        "typescript/await-thenable": "off",
        "typescript/no-base-to-string": "off",
        "typescript/restrict-template-expressions": "off",
      },
    },
  ],
});
