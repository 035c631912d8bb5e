// What is asked of a target once, as the connection opens.
import { shellQuote } from "../plumbing/shell.js";
import { fail } from "./script.js";
import type { Shell } from "./shell.js";

const UTILITIES =
  "awk chmod cp env head ln mkdir mv readlink rm rmdir sleep stat tail tee uname wc";

export interface Facts {
  /** The URL's directory, with no link in it. */
  directory: string;
  /** The login shell if Codex can drive it, and otherwise sh. */
  shell: string;
  machine: string;
  temporaryDirectory: string;
  /** Paths of programs. The second is empty if there is none. */
  env: string;
  bwrap: string;
  /** The names in the login's environment. Their values stay on the target. */
  variables: string[];
}

export async function askFacts(shell: Shell, wanted: string): Promise<Facts> {
  const output = await shell.run(`
    for name in ${UTILITIES}; do
      command -v $name >/dev/null || { echo "it lacks the utility $name" >&2; exit 1; }
    done
    case $SHELL in */bash | */zsh) ;; *) SHELL=$(command -v bash) || SHELL=/bin/sh ;; esac
    cd -P -- ${shellQuote(wanted)} 2>/dev/null || ${fail("its directory is missing, or cannot be entered")}
    printf '%s\\0' "$PWD" "$SHELL" "$(uname -m)" "$TMPDIR" "$(command -v env)" "$(command -v bwrap)"
    awk 'BEGIN { for (name in ENVIRON) print name }'`);
  const [
    directory = "",
    login = "",
    machine = "",
    temporary = "",
    env = "",
    bwrap = "",
    names = "",
  ] = output.toString().split("\0");
  return {
    directory,
    shell: login,
    machine,
    temporaryDirectory: temporary,
    env,
    bwrap,
    // Seeing SSH_CLIENT, a command's bash would read .bashrc again.
    variables: names
      .split("\n")
      .filter((name) => /^[A-Za-z_]\w*$/.test(name) && name !== "SSH_CLIENT"),
  };
}
