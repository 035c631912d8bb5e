import { defineConfig } from "oxlint";

const BASE = ["generated", "plumbing", "contract"];
const BACKEND = [...BASE, "seal", "schema", "values", "backend"];
const CELLS = [...BACKEND, "tools", "code", "session"];
/** What each folder of src/ may import, all of it listed earlier. Only the CLI may import any. */
const IMPORTS: Record<string, string[]> = {
  plumbing: [],
  contract: ["plumbing"],
  addon: BASE,
  seal: [...BASE, "addon"],
  config: [...BASE, "seal"],
  schema: BASE,
  values: BASE,
  backend: BACKEND,
  tools: BACKEND,
  code: [...BACKEND, "tools"],
  session: CELLS,
  ipc: [...CELLS, "addon", "config"],
  admission: [...CELLS, "config", "ipc"],
  journal: [...CELLS, "addon", "ipc", "admission"],
  runner: [...CELLS, "config", "journal"],
  receipt: CELLS,
  pin: [...CELLS, "admission", "config"],
  build: [...CELLS, "admission", "pin"],
  worker: [...CELLS, "addon", "config", "ipc"],
  evidence: [...CELLS, "addon", "receipt"],
  runtime: [
    ...CELLS,
    "addon",
    "admission",
    "config",
    "evidence",
    "ipc",
    "journal",
    "receipt",
    "runner",
  ],
  protocol: [...CELLS, "journal"],
  client: [...CELLS, "config", "protocol", "journal", "receipt", "runner"],
  host: [...CELLS, "config", "journal", "protocol", "runtime"],
  listener: [...CELLS, "config", "host", "runtime"],
  target: BASE,
  "exec-server": [...BASE, "target"],
  adapters: [...CELLS, "config", "runner", "runtime"],
  testing: [...CELLS, "build", "config", "ipc", "journal", "pin", "runtime"],
  mcp: [...CELLS, "addon", "config", "runtime"],
  codex: [
    ...CELLS,
    "addon",
    "admission",
    "config",
    "evidence",
    "exec-server",
    "host",
    "journal",
    "receipt",
    "runtime",
    "target",
  ],
};

const RAW_SPAWN = {
  name: "node:child_process",
  importNames: ["spawn", "fork", "default"],
  message: "Use plumbing/spawn.ts, which is safe when no process starts.",
};

/** A room may have the name of a folder, so the rule depends on how far down the file lies. */
function layerRule(folder: string, allowed: string[], depth: number) {
  const others = [...Object.keys(IMPORTS), "cli"].filter((name) => !allowed.includes(name));
  const patterns = [
    { regex: `^(\\.\\./){${depth}}(${others.join("|")})/`, message: "Imports run one way." },
    ...(folder === "worker"
      ? []
      : [{ regex: "^isolated-vm$", message: "Only a worker has isolates." }]),
  ];
  const rule: ["error", object] = ["error", { patterns, paths: [RAW_SPAWN] }];
  const files = [`src/${folder}${"/*".repeat(depth)}`];
  return { files, rules: { "no-restricted-imports": rule } };
}

const layers = Object.entries(IMPORTS).flatMap(([folder, allowed]) =>
  [1, 2, 3, 4].map((depth) => layerRule(folder, allowed, depth)),
);

/** The trusted core is read in one sitting, so each thing that it relies on is named here. */
const SEAL_IMPORTS = [
  "./*",
  "../addon/addon.js",
  "../contract/approval.js",
  "../contract/categories.js",
  "../contract/errors.js",
  "../contract/from-worker.js",
  "../contract/limits.js",
  "../plumbing/digest.js",
  "../plumbing/exact-numbers.js",
  "../plumbing/json.js",
  "../plumbing/schema.js",
  "node:buffer",
  "node:fs",
  "valibot",
];
const sealPattern = {
  group: ["**", ...SEAL_IMPORTS.map((name) => `!${name}`)],
  message: "The trusted core imports only what SEAL_IMPORTS lists.",
};

export default defineConfig({
  ignorePatterns: ["test/fixtures/released"],
  plugins: ["typescript", "unicorn", "oxc", "import"],
  categories: { correctness: "error", suspicious: "error" },
  rules: {
    curly: ["error", "multi-line"],
    "import/no-cycle": ["error", { ignoreTypes: false }],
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
      files: ["src/seal/**"],
      rules: { "no-restricted-imports": ["error", { patterns: [sealPattern] }] },
    },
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
