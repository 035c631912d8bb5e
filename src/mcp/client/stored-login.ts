// The tokens that `sealrun mcp login` keeps for the commands, in a private file for each server's URL.
import * as fs from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type OAuthClientProvider, UnauthorizedError } from "@modelcontextprotocol/client";
import * as v from "valibot";
import { addon } from "../../addon/addon.js";
import { sha256 } from "../../plumbing/digest.js";
import { replaceFile } from "../../plumbing/replace-file.js";
import { shellQuote } from "../../plumbing/shell.js";
import type { HttpServer } from "../config/server-entry.js";

const VERSION = "sealrun-mcp-login-v1";
const LOCK_POLL_MS = 20;
const LOCK_WAIT_MS = 60_000;

const LoginText = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    version: v.literal(VERSION),
    url: v.string(),
    client: v.looseObject({ client_id: v.string() }),
    tokens: v.looseObject({ access_token: v.string(), token_type: v.string() }),
  }),
);

export type Login = Omit<v.InferOutput<typeof LoginText>, "version" | "url">;

const loginAdvice = (name: string): string =>
  `run "sealrun mcp login ${shellQuote(name)}" with the same --mcp file`;

/** The SDK's own log may quote what an authorization server said. */
export const QUIET = { sdkLogger: { warn() {} } };

export class LoginFile {
  readonly path: string;
  readonly #url: string;

  constructor(url: string) {
    const state = process.env.XDG_STATE_HOME || join(homedir(), ".local/state");
    this.#url = new URL(url).href;
    this.path = join(state, "sealrun/mcp-logins", `${sha256(this.#url)}.json`);
  }

  /** It is read for each request, since another command may have renewed the tokens. */
  read(): Login {
    const login = v.safeParse(LoginText, new TextDecoder().decode(fs.readFileSync(this.path)));
    if (login.success) return login.output;
    throw new Error(`${this.path} is damaged`);
  }

  async write({ client, tokens }: Login): Promise<void> {
    fs.mkdirSync(dirname(this.path), { recursive: true, mode: 0o700 });
    // Its URL's path or query may hold a key, so only the origin says whose it is.
    const login = { version: VERSION, url: new URL(this.#url).origin, client, tokens };
    await replaceFile(this.path, `${JSON.stringify(login)}\n`, 0o600);
  }

  async lock(): Promise<Disposable> {
    const file = fs.openSync(`${this.path}.lock`, "a", 0o600);
    const release = { [Symbol.dispose]: () => fs.closeSync(file) };
    for (let waited = 0; waited < LOCK_WAIT_MS; waited += LOCK_POLL_MS) {
      if (addon().setLock(file, true)) return release;
      await sleep(LOCK_POLL_MS);
    }
    fs.closeSync(file);
    throw new Error("another command has been renewing it for a minute");
  }
}

/** Gives a server its stored login, unless it has none or its entry has a credential of its own. */
export function withStoredLogin(name: string, server: HttpServer): HttpServer {
  const file = new LoginFile(server.url);
  const names = Object.keys(server.headers);
  if (names.some((header) => header.toLowerCase() === "authorization")) return server;
  const advised = { ...server, unauthorizedAdvice: loginAdvice(name) };
  if (!fs.existsSync(file.path)) return advised;
  const authProvider: OAuthClientProvider = {
    ...QUIET,
    // Without one, the SDK would take this for a machine's login.
    redirectUrl: "http://127.0.0.1/",
    clientMetadata: { redirect_uris: [] },
    clientInformation: () => file.read().client,
    tokens: () => file.read().tokens,
    saveTokens: (tokens) => file.write({ ...file.read(), tokens }),
    redirectToAuthorization({ searchParams }) {
      const scope = searchParams.get("scope");
      const need = scope ? `, and it needs the scope ${JSON.stringify(scope)}` : "";
      throw new UnauthorizedError(`its login does not allow this${need}`);
    },
    saveCodeVerifier() {},
    codeVerifier: () => "",
  };
  return { ...advised, authProvider, lockTokens: () => file.lock() };
}
