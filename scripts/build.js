// Builds whatever is stale: the addon into prebuilds/, the JavaScript into dist/.
// With --arm64, which `npm pack` passes, Linux x64 also cross-compiles the addon.
import { isAscii } from "node:buffer";
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { basename } from "node:path";
import { build as bundle, buildSync } from "esbuild";
import { addonId } from "../native/addon-id.js";
import {
  ARM64_PREBUILD,
  hasArm64Compiler,
  PREBUILD,
  prebuildAddon,
  prebuildArm64Addon,
} from "./compile-addon.js";

const PROTOBUF_OPTIONS = ["target=ts", "import_extension=js", "erasable_syntax=true"];

const BUNDLED_NOTICE = `// May include code of these dependencies, under the licences in their packages:
// @bufbuild/protobuf, commander, valibot.`;

/** This runs on a Node so old that it must be told to upgrade. */
const REQUIRE_IN_CHUNK = `import { createRequire as requireFrom } from "node:module";
const require = requireFrom(import.meta.url);`;

/** Importing a module of Node's loads all that it exports, where requiring it does not. */
const requireBuiltins = {
  name: "require-builtins",
  setup(plugin) {
    plugin.onResolve({ filter: /^node:/ }, ({ path, namespace }) =>
      namespace === "builtin" ? { path, external: true } : { path, namespace: "builtin" },
    );
    plugin.onLoad({ filter: /^/, namespace: "builtin" }, ({ path }) => ({
      contents: `module.exports = require("${path}");`,
    }));
  },
};

/** An isolate is neither Node nor a browser. These packages must not look for either's codecs. */
const BARE_ENGINE = { platform: "neutral", mainFields: ["main"], define: { globalThis: "{}" } };

/** What some of the worker's libraries need from the bundler. */
const LIBRARY_OPTIONS = {
  buffer: { ...BARE_ENGINE, keepNames: true },
  crypto: { keepNames: true },
  encoding: { ...BARE_ENGINE, keepNames: true },
  url: {
    ...BARE_ENGINE,
    keepNames: true,
    inject: ["dist/worker/libraries/url/expected-globals.js"],
    alias: {
      tr46: "./dist/worker/libraries/url/lazy-idna.js",
      // `URL` only ever encodes as UTF-8.
      "@exodus/bytes/encoding.js": "@exodus/bytes/encoding-lite.js",
    },
  },
};

/** The checker of schemas gets no way to fetch a `$ref`, from a network or from a disk. */
const withoutRetrieval = {
  name: "without-retrieval",
  setup(plugin) {
    plugin.onLoad({ filter: /@hyperjump\/browser\/lib\/uri-schemes\// }, () => ({
      contents: `export const retrieve = () => { throw new Error("nothing is fetched") };
        export const addUriSchemePlugin = () => {}, removeUriSchemePlugin = () => {};
        export const httpSchemePlugin = {}, fileSchemePlugin = {};
        export const HttpError = Error, UnsupportedUriSchemeError = Error;`,
    }));
  },
};

const SCHEMA_ENGINE = "dist/schema/engine.js";
const INPUT_CHECK = "dist/worker/input-check.js";

process.chdir(`${import.meta.dirname}/..`);
const manifest = JSON.parse(fs.readFileSync("package.json", "utf8"));

// Tools write to stderr, since `npm pack --json` runs this script and owns stdout.
const run = (command, ...args) => execFileSync(command, args, { stdio: ["ignore", 2, 2] });
const remove = (path) => fs.rmSync(path, { recursive: true, force: true });

function digestOf(patterns) {
  const digest = createHash("sha256");
  for (const path of fs.globSync(patterns, { exclude: ["src/generated"] }).toSorted()) {
    digest.update(path).update(fs.readFileSync(path));
  }
  return digest.digest("hex").slice(0, 16);
}

async function whenStale(output, id, build) {
  const stamp = `.cache/stamps/${output.replaceAll("/", "_")}`;
  if (fs.existsSync(output) && fs.existsSync(stamp) && fs.readFileSync(stamp, "utf8") === id) {
    return;
  }
  remove(stamp);
  await build();
  if (!fs.existsSync(output)) return;
  fs.mkdirSync(".cache/stamps", { recursive: true });
  fs.writeFileSync(stamp, id);
}

/** The licence of each package that one of `files` belongs to, under the package's name. */
function licencesOf(files) {
  const packageOf = (file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? [];
  return [...new Set(files.flatMap(packageOf))].map((directory) => {
    const [licence] = fs.globSync(`${directory}/{LICENSE,LICENCE,license}*`);
    if (!licence) throw new Error(`${directory} is bundled, but has no licence file`);
    return `${directory.split("node_modules/").at(-1)}\n\n${fs.readFileSync(licence, "utf8")}`;
  });
}

/** An isolate loads no modules, so the guest and each of its libraries is one strict script. */
async function buildOwnScripts() {
  fs.mkdirSync("dist/worker/scripts");
  const libraries = fs
    .globSync("dist/worker/libraries/*.js")
    .map((path) => [basename(path, ".js"), path]);
  const options = { bundle: true, format: "iife", globalName: "own", minify: true, write: false };
  const bundled = [];
  for (const [name, entry] of [["guest", "dist/worker/guest/main.js"], ...libraries]) {
    const { outputFiles, metafile } = buildSync({
      ...options,
      ...LIBRARY_OPTIONS[name],
      entryPoints: [entry],
      metafile: true,
    });
    const [{ text }] = outputFiles;
    bundled.push(...Object.keys(metafile.inputs));
    if (!isAscii(Buffer.from(text))) throw new Error(`${entry} does not bundle to ASCII`);
    const script = `(() => { "use strict"; ${text}; return own.default; })()`;
    fs.writeFileSync(`dist/worker/scripts/${name}.js`, script);
  }
  const engine = await bundle({
    entryPoints: [SCHEMA_ENGINE],
    outfile: SCHEMA_ENGINE,
    allowOverwrite: true,
    bundle: true,
    format: "esm",
    plugins: [withoutRetrieval],
    // The check of a hostname logs its error to stdout, which may carry a protocol.
    drop: ["console"],
    metafile: true,
  });
  bundled.push(...Object.keys(engine.metafile.inputs));
  // This one is a whole module, which runs as a raw cell.
  const inputCheck = buildSync({
    entryPoints: [INPUT_CHECK],
    outfile: INPUT_CHECK,
    allowOverwrite: true,
    bundle: true,
    format: "esm",
    minify: true,
    metafile: true,
  });
  bundled.push(...Object.keys(inputCheck.metafile.inputs));
  fs.writeFileSync("dist/worker/bundled-licences.txt", licencesOf(bundled).join("\n\n"));
  // They import packages that are bundled, and not installed.
  remove("dist/worker/libraries");
  remove("dist/schema/engine");
}

async function buildJavaScript(buildId) {
  remove("dist");
  remove("src/generated");
  fs.mkdirSync("src/generated");
  const constants = { VERSION: manifest.version, BUILD_ID: buildId, ADDON_ID: addonId };
  const declare = ([name, value]) => `export const ${name}: string = "${value}";\n`;
  fs.writeFileSync("src/generated/build.ts", Object.entries(constants).map(declare).join(""));
  const plugins = [{ local: "protoc-gen-es", out: "src/generated", opt: PROTOBUF_OPTIONS }];
  run("buf", "generate", "proto", "--template", JSON.stringify({ version: "v2", plugins }));
  run("tsc");

  await buildOwnScripts();
  // The template is one file of CommonJS, which starts faster and leaves less memory to fork.
  buildSync({
    entryPoints: ["dist/worker/main.js"],
    bundle: true,
    format: "cjs",
    define: { "import.meta.url": "__filename", "import.meta.dirname": "__dirname" },
    platform: "node",
    packages: "external",
    outfile: "dist/worker/main.cjs",
  });
  // Codex waits for its host, and loading 150 small modules takes longer than Node does to start.
  await bundle({
    entryPoints: [manifest.bin["sealrun-host"]],
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    external: ["pg", "pino", "prom-client", "smol-toml", "ws"],
    plugins: [requireBuiltins],
    banner: { js: `${BUNDLED_NOTICE}\n${REQUIRE_IN_CHUNK}` },
    outdir: "dist/cli",
    chunkNames: "host-[hash]",
    allowOverwrite: true,
  });
  for (const executable of Object.values(manifest.bin)) fs.chmodSync(executable, 0o755);
}

/** A tarball is still of use without this prebuild, but must not hold a stale one. */
function crossCompileOrLeaveOut() {
  remove(ARM64_PREBUILD);
  if (hasArm64Compiler()) prebuildArm64Addon();
  else console.warn(`Leaving out ${ARM64_PREBUILD}. To make it, install g++-aarch64-linux-gnu.`);
}

const prebuildId = addonId + digestOf(["binding.gyp"]);
await whenStale(PREBUILD, prebuildId, prebuildAddon);
if (ARM64_PREBUILD && process.argv.includes("--arm64")) {
  await whenStale(ARM64_PREBUILD, prebuildId, crossCompileOrLeaveOut);
}

const inputs = [
  "src/**/*.{ts,cts}",
  "proto/*",
  "native/**/*.{cc,h}",
  "package.json",
  "package-lock.json",
  "tsconfig.json",
  "scripts/build.js",
];
const buildId = digestOf(inputs);
await whenStale("dist", buildId, () => buildJavaScript(buildId));
