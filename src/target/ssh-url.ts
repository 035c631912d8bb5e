import { isIPv6 } from "node:net";
import { messageOf, SealrunError } from "../contract/errors.js";

export interface SshUrl {
  host: string;
  user: string;
  port: string;
  /** Absolute, or relative to the home directory. */
  directory: string;
}

/** ssh puts a user or host into a `ProxyCommand` as it is, so neither may hold shell syntax. */
const NAME = /^\w[\w.@+-]*$/;

export function parseSshUrl(text: string): SshUrl {
  try {
    const url = new URL(text);
    const host = url.hostname.replace(/^\[(.*)\]$/, "$1");
    const user = decodeURIComponent(url.username);
    const directory = decodeURIComponent(url.pathname).replace(/^\/~(?=\/|$)/, ".");
    if (url.protocol !== "ssh:") throw new Error("it does not begin with ssh://");
    if (url.password) throw new Error("it holds a password");
    if (/[?#\t\n\r]/.test(text)) throw new Error("percent-encode ?, # and control characters");
    // The parser would take /~/../x for /x.
    if (/\/(\.|%2e){2}(\/|$)/i.test(text)) throw new Error("its path holds ..");
    if (!NAME.test(host) && !isIPv6(host)) throw new Error("the host is not a name or an address");
    if (user && !NAME.test(user)) throw new Error("the user is not a name");
    if (directory === "" || directory.includes("\0")) throw new Error("it names no directory");
    return { host, user, port: url.port, directory };
  } catch (cause) {
    const reason = cause instanceof TypeError || cause instanceof URIError ? "it is no URL" : cause;
    const message = `--target must be ssh://[user@]host[:port]/dir (${messageOf(reason)})`;
    throw new SealrunError("invalid_settings", message);
  }
}
