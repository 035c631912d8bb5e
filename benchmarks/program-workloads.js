// Programs of many files. Each is `{ sources, expected }`, with the entry first among its sources.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { buildSync } from "esbuild";

const PACKAGES = join(import.meta.dirname, "../node_modules");

/** An entry and its steps, each of about `bytes` of small functions, of which one is called. */
export function jobOfSteps(fileCount, bytes) {
  const names = Array.from({ length: fileCount - 1 }, (_, index) => `step${index}`);
  const imports = names.map((name) => `import { ${name} } from "./steps/${name}.mjs";\n`);
  const sum = `[${names.join(", ")}].reduce((sum, step) => step(sum), 0)`;
  const sources = { "job.mjs": `${imports.join("")}text(${sum});\n` };
  for (const name of names) {
    let source = `export function ${name}(x) { return x + 1; }\n`;
    for (let n = 0; source.length < bytes; n++) {
      source += `function ${name}_${n}(x) { const y = [x, ${n}]; return y[0] * 2 + y[1]; }\n`;
    }
    sources[`steps/${name}.mjs`] = source;
  }
  return { sources, expected: String(names.length) };
}

/** Real code: the modules of the zod package as it is published, and steps to make up the count. */
export function jobWithZod(fileCount) {
  const paths = Object.keys(build(PACKAGES, "zod/index.js").metafile.inputs);
  const { sources, expected } = jobOfSteps(fileCount - paths.length, 2500);
  sources["job.mjs"] += 'import { z } from "./zod/index.js";\n';
  sources["job.mjs"] += "z.object({ days: z.number() }).parse({ days: 7 });\n";
  for (const path of paths) sources[path] = readFileSync(join(PACKAGES, path), "utf8");
  return { sources, expected };
}

/** All the code that an entry reaches, as one module. Nothing is dropped but comments. */
export const bundle = (root, entry) => build(root, entry).outputFiles[0].text;

function build(absWorkingDir, entry) {
  const whole = { bundle: true, treeShaking: false, ignoreAnnotations: true, format: "esm" };
  return buildSync({ ...whole, absWorkingDir, entryPoints: [entry], metafile: true, write: false });
}
