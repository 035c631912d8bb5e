// File operations as scripts, each one round trip. They need only what BusyBox also has.
import { shellQuote } from "../plumbing/shell.js";
import { TargetError } from "./errors.js";
import type { Policy } from "./sandbox.js";
import { fail, refuse } from "./script.js";
import type { Target } from "./target.js";

export const MAX_FILE_BYTES = 128 * 2 ** 20;

export interface Access {
  path: string;
  /** Every policy lets everything be read, so only a change is confined. */
  policy?: Policy | undefined;
  refusesLinks?: boolean;
}

export interface Metadata {
  isDirectory: boolean;
  isFile: boolean;
  isSymlink: boolean;
  size: number;
  createdAtMs: number;
  modifiedAtMs: number;
}

const [TYPE_BITS, DIRECTORY, REGULAR_FILE] = [0o170000, 0o040000, 0o100000];

/** A test builtin cannot say why it failed, so `stat` is asked to. */
export const MUST_EXIST = `[ -e "$p" ] || stat -L -- "$p" >/dev/null || exit`;
const MUST_BE_FILE = `${MUST_EXIST}; [ -f "$p" ] || ${refuse("the path is not a file")}`;
const LINK_MUST_EXIST = `[ -e "$p" ] || [ -L "$p" ] || stat -- "$p" >/dev/null || exit`;

/** The `x` keeps a name's own final newlines from the shell. */
const READ_LINK = `link=$(readlink -- "$p" && echo x) || exit; link=\${link%?x}`;

const FOLLOW_LINKS = `hops=0
  while [ -L "$p" ]; do
    [ $((hops += 1)) -le 40 ] || ${fail("Too many levels of symbolic links")}
    ${READ_LINK}
    case $link in /*) p=$link ;; *) p=\${p%/*}/$link ;; esac
  done`;

/** Sets `p` to the path. */
export function select({ path, refusesLinks }: Access): string {
  const check = `above=$p
    while [ -n "$above" ]; do
      [ -L "$above" ] && ${refuse("path contains a symbolic link")}
      above=\${above%/*}
    done`;
  return `p=${shellQuote(path)}\n${refusesLinks ? check : ""}\n`;
}

/** Fills a draft from stdin and renames it over `p`, so that `p` is never half written. */
function replaceWithInput(size: string): string {
  // Appending nothing finds out whether the file may be written. Copying it keeps mode and owner.
  return `${FOLLOW_LINKS}
    draft=\${p%/*}/.sealrun-${crypto.randomUUID()}
    trap 'rm -f -- "$draft" 2>/dev/null' EXIT; trap 'exit 1' HUP PIPE TERM
    if [ -e "$p" ]; then
      [ -f "$p" ] || [ -d "$p" ] || ${refuse("the path is not a file")}
      tee -a -- "$p" </dev/null && cp -p -- "$p" "$draft" || exit
    fi
    tee -- "$draft" >/dev/null || exit
    [ "$(wc -c <"$draft")" -eq ${size} ] || ${fail("the write was cut off")}
    mv -f -- "$draft" "$p"`;
}

export class Files {
  readonly #target: Target;

  constructor(target: Target) {
    this.#target = target;
  }

  async metadata(access: Access): Promise<Metadata> {
    const output = await this.#read(
      access,
      `[ -L "$p" ] && printf L; exec stat -L -c ' %f %s %W %Y %y' -- "$p"`,
    );
    const [link, mode = "", size, created, modified, , time = ""] = output.toString().split(" ");
    const type = Number.parseInt(mode, 16) & TYPE_BITS;
    return {
      isDirectory: type === DIRECTORY,
      isFile: type === REGULAR_FILE,
      isSymlink: link === "L",
      size: Number(size),
      // BusyBox does not know %W.
      createdAtMs: Number(created) * 1000 || 0,
      modifiedAtMs: Number(modified) * 1000 + Number(/\.(\d{3})/.exec(time)?.[1] ?? 0),
    };
  }

  async read(access: Access): Promise<Buffer> {
    const tooLarge = `the file is larger than ${MAX_FILE_BYTES} bytes`;
    const bytes = await this.#read(
      access,
      `${MUST_BE_FILE}
      [ "$(stat -L -c %s -- "$p")" -le ${MAX_FILE_BYTES} ] || ${refuse(tooLarge)}
      exec head -c ${MAX_FILE_BYTES + 1} -- "$p"`,
    );
    if (bytes.length > MAX_FILE_BYTES) throw new TargetError("refused", tooLarge);
    return bytes;
  }

  /** Resolves to the function that reads a block. It fails once another file has taken the path. */
  async open(access: Access): Promise<(offset: number, length: number) => Promise<Buffer>> {
    const identify = `stat -L -c %d:%i -- "$p"`;
    const opened = await this.#read(
      access,
      `${MUST_BE_FILE}; head -c 1 -- "$p" >/dev/null && ${identify}`,
    );
    const identity = shellQuote(opened.toString().trim());
    return (offset, length) =>
      this.#read(
        access,
        `${MUST_BE_FILE}
        [ -r "$p" ] && [ "$(${identify})" = ${identity} ] || ${fail("the file has changed")}
        tail -c +${offset + 1} -- "$p" | head -c ${length}`,
      );
  }

  async canonicalize(access: Access): Promise<string> {
    const output = await this.#read(access, `${MUST_EXIST}; exec readlink -f -- "$p"`);
    return output.toString().slice(0, -1);
  }

  async write(access: Access, bytes: Buffer): Promise<void> {
    await this.#change(access, replaceWithInput(String(bytes.length)), bytes);
  }

  async createDirectory(access: Access, isRecursive: boolean): Promise<void> {
    await this.#change(access, `exec mkdir ${isRecursive ? "-p" : ""} -- "$p"`);
  }

  async remove(access: Access, isRecursive: boolean, isForced: boolean): Promise<void> {
    const script = `${LINK_MUST_EXIST}
      [ -d "$p" ] && [ ! -L "$p" ] && exec ${isRecursive ? "rm -rf" : "rmdir"} -- "$p"
      exec rm -f -- "$p"`;
    await this.#change(access, script).catch((error: unknown) => {
      if (!(isForced && error instanceof TargetError && error.kind === "notFound")) throw error;
    });
  }

  /** A link is copied as a link. A directory's content is merged into the destination. */
  async copy(source: Access, destination: string, isRecursive: boolean): Promise<void> {
    const directory = `above=$to
      while [ -n "$above" ]; do
        [ "$above" -ef "$p" ] && ${refuse("a directory cannot be copied into itself")}
        above=\${above%/*}
      done
      mkdir -p -- "$to" && cp -RP -- "$p/." "$to"`;
    await this.#change(
      source,
      `to=${shellQuote(destination)}; ${LINK_MUST_EXIST}
      if [ -L "$p" ]; then
        [ -e "$to" ] && ${fail("File exists")}
        ${READ_LINK}; ln -s -- "$link" "$to"
      elif [ -d "$p" ]; then
        ${isRecursive ? directory : refuse("a directory is copied only with recursive: true")}
      elif [ -f "$p" ]; then
        head -c 1 -- "$p" >/dev/null || exit
        size=$(wc -c <"$p") mode=$(stat -c %a -- "$p")
        (p=$to; ${replaceWithInput('"$size"')}) <"$p" && chmod "$mode" "$to"
      else ${refuse("only files, directories and links can be copied")}; fi`,
    );
  }

  #read(access: Access, script: string): Promise<Buffer> {
    return this.#target.run(select(access) + script);
  }

  #change(access: Access, script: string, input?: Buffer): Promise<Buffer> {
    return this.#target.run(select(access) + script, access.policy, input);
  }
}
