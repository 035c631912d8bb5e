// The operator's own CODEX_HOME, which is only ever read, and the managed homes made from it.
import * as fs from "node:fs";
import { homedir } from "node:os";
import { dirname, join, relative, resolve } from "node:path";
import * as v from "valibot";
import { unusable } from "../errors.js";
import {
  copyFile,
  filesUnder,
  type FileSet,
  placeFiles,
  replaceFile,
  replaceText,
} from "../install/copies.js";
import { expandHome, realPath } from "../sandbox/writable-roots.js";
import { betweenHomes, moveHookStates } from "./hook-keys.js";
import { isTable, readToml, type Table, toToml } from "./toml.js";

const CARRIED_FILES = ["*.toml", "*.md", "*.txt", "*.json", ".env"];
const CARRIED_DIRECTORIES = ["rules", "skills", "prompts", "agents", "hooks", "plugins", "themes"];
/** These would send Codex's writes back to the operator's directories. */
const DROPPED_SETTINGS = ["sqlite_home", "log_dir"];
const PATH_SETTING = /^(path|config_file|model_catalog_json|\w*(instructions|prompt)_file)$/;
/** Their keys are the operator's own names, such as those of variables, and not settings. */
const FREE_FORM_TABLE = /^(env|set|filesystem|query_params|(env_)?http_headers)$/;
const IS_CONFIGURATION = /^([^/]*config|agents\/.*)\.toml$/s;
const MANIFEST = ".sealrun-carried";

const Json = v.pipe(v.string(), v.trim(), v.parseJson());
const Tokens = v.looseObject({ access_token: v.string() });
const Login = v.pipe(Json, v.looseObject({ tokens: v.nullish(Tokens) }));
const Claims = v.pipe(Json, v.object({ exp: v.number() }));

export class OperatorHome {
  readonly path = resolve(process.env.CODEX_HOME || join(homedir(), ".codex"));
  /** As Codex spells it: it follows links in CODEX_HOME, and not in its default. */
  readonly pathInKeys = process.env.CODEX_HOME ? realPath(this.path) : this.path;
  readonly config = readToml(join(this.path, "config.toml"));

  /** The machine's own files, which can overrule any other setting. */
  systemLayers(): Table[] {
    return fs.globSync("/etc/codex/*.toml").toSorted().map(readToml);
  }

  /** Every configuration that Codex might apply in a workspace, the main one first. */
  layers(workspace: string): Table[] {
    const profiles = fs
      .globSync("*.config.toml", { cwd: this.path })
      .map((name) => readToml(join(this.path, name)));
    return [this.config, ...profiles, ...this.foreignLayers(workspace)];
  }

  /** Those that Codex reads where they are: a project's, and the machine's. */
  foreignLayers(workspace: string): Table[] {
    const projects = projectFolders(workspace).map((folder) => join(folder, "config.toml"));
    return [...projects.map(readToml), ...this.systemLayers()];
  }

  /** Copies, not links, since Codex writes to some of these. `edit` is given each configuration. */
  carryTo(home: string, omitted: string[] = [], edit?: (config: Table) => void): void {
    const files: FileSet = [
      ...fs
        .globSync(CARRIED_FILES, { cwd: this.path, exclude: ["auth.json", ...omitted] })
        .map((name): FileSet[number] => [name, join(this.path, name)])
        .filter(([, source]) => fs.statSync(source, { throwIfNoEntry: false })?.isFile()),
      ...CARRIED_DIRECTORIES.flatMap((name) => filesUnder(join(this.path, name), name)),
    ];
    removeCarried(home, files);
    placeFiles(files, home, (from, to) => {
      if (!IS_CONFIGURATION.test(relative(home, to))) {
        return replaceFile(to, (draft) => copyFile(from, draft));
      }
      const config = readToml(from);
      for (const name of DROPPED_SETTINGS) delete config[name];
      anchorPaths(config, dirname(from));
      moveHookStates(config, betweenHomes(this.pathInKeys, home));
      moveSkillSettings(config, dirname(from), files, home);
      edit?.(config);
      replaceText(to, toToml(config));
    });
  }

  /**
   * Codex spends a refresh token by using it, so the copy gets none and cannot end the original
   * login. Returns a warning if the copy will not work.
   */
  carryLoginTo(home: string): string | undefined {
    const path = join(this.path, "auth.json");
    if (!fs.existsSync(path)) {
      fs.rmSync(join(home, "auth.json"), { force: true });
      const isInKeyring = (this.config.cli_auth_credentials_store ?? "file") !== "file";
      return isInKeyring ? "a login in the system keyring does not carry over" : undefined;
    }
    const login = v.safeParse(Login, fs.readFileSync(path, "utf8"));
    if (!login.success) throw unusable(`${path} is not a login of Codex's`);
    const { tokens } = login.output;
    const copy = { ...login.output, tokens: tokens && { ...tokens, refresh_token: "" } };
    replaceText(join(home, "auth.json"), JSON.stringify(copy));
    return tokens && hasExpired(tokens.access_token)
      ? "your login has expired; run plain codex once to renew it"
      : undefined;
  }
}

/** Where the project of a workspace, given by its full path, could keep its settings. */
export function projectFolders(workspace: string): string[] {
  if (workspace === "/") return [];
  return [join(workspace, ".codex"), ...projectFolders(dirname(workspace))];
}

/** `[[skills.config]]` switches a skill off by its real path, which its copy does not have. */
function moveSkillSettings(
  { skills }: Table,
  directory: string,
  files: FileSet,
  home: string,
): void {
  if (!isTable(skills) || !Array.isArray(skills.config)) return;
  const copies = Map.groupBy(files, ([, source]) => realPath(source));
  skills.config = skills.config.flatMap((entry: unknown) => {
    if (!isTable(entry) || typeof entry.path !== "string") return [entry];
    const path = realPath(resolve(directory, expandHome(entry.path)));
    const moved = (copies.get(path) ?? []).map(([name]) => join(home, name));
    return [path, ...moved].map((each) => ({ ...entry, path: each }));
  });
}

/** Codex reads a relative path against the home, where not every directory is carried. */
function anchorPaths(table: Table, directory: string): void {
  for (const [key, value] of Object.entries(table)) {
    if (isTable(value) && !FREE_FORM_TABLE.test(key)) anchorPaths(value, directory);
    const isRelative =
      typeof value === "string" && PATH_SETTING.test(key) && !value.startsWith("~");
    if (isRelative) table[key] = resolve(directory, value);
  }
}

/** Removes what an earlier launch carried and the operator has since deleted. */
function removeCarried(home: string, files: FileSet): void {
  fs.mkdirSync(home, { recursive: true });
  const manifest = fs.readFileSync(join(home, MANIFEST), { encoding: "utf8", flag: "a+" });
  const earlier = new Set([...manifest.split("\0").filter(Boolean), "config.toml"]);
  const current = files.map(([path]) => path);
  for (const path of earlier.difference(new Set(current))) {
    fs.rmSync(join(home, path), { force: true });
  }
  replaceText(join(home, MANIFEST), current.join("\0"));
}

function hasExpired(jwt: string): boolean {
  const claims = Buffer.from(jwt.split(".")[1] ?? "", "base64url").toString();
  const parsed = v.safeParse(Claims, claims);
  return parsed.success && parsed.output.exp * 1000 < Date.now();
}
