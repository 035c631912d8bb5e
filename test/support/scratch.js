import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

export const VERSION = "authenticated-source-reference-v1";
export const PROGRAM_VERSION = "authenticated-program-v1";

export const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

/** A temporary directory. Its references are made with node:fs alone, not by the code under test. */
export class Scratch {
  #root;

  constructor(parent = tmpdir()) {
    this.parent = parent;
  }

  /** Made on first use, so that a suite which is filtered out leaves nothing behind. */
  get root() {
    return (this.#root ??= fs.realpathSync(fs.mkdtempSync(join(this.parent, "sealrun-test-"))));
  }

  path(name) {
    return join(this.root, name);
  }

  write(name, content, mode = 0o644) {
    fs.mkdirSync(dirname(this.path(name)), { recursive: true });
    fs.writeFileSync(this.path(name), content);
    fs.chmodSync(this.path(name), mode);
    return this.path(name);
  }

  read(name) {
    return fs.readFileSync(this.path(name), "utf8");
  }

  /** Writes a program, and returns its reference. */
  program(name, content, mode) {
    const {
      uid,
      mode: bits,
      dev,
      ino,
    } = fs.statSync(this.write(name, content, mode), { bigint: true });
    return {
      version: VERSION,
      path: name,
      byteCount: Buffer.byteLength(content),
      sha256: sha256(content),
      identity: {
        uid: Number(uid),
        mode: (bits & 0o7777n).toString(8).padStart(4, "0"),
        device: String(dev),
        inode: String(ino),
      },
    };
  }

  /** Writes a program's files, the entry first, and returns the program. */
  programOf(sources, fields = {}) {
    const files = Object.entries(sources).map(([path, content]) => {
      this.write(path, content);
      return { path, byteCount: Buffer.byteLength(content), sha256: sha256(content) };
    });
    return { version: PROGRAM_VERSION, name: "job", files, grants: { tools: [] }, ...fields };
  }

  remove() {
    fs.rmSync(this.root, { recursive: true, force: true });
  }
}

/** A scratch directory for the enclosing `describe`. */
export function useScratch(parent) {
  const scratch = new Scratch(parent);
  after(() => scratch.remove());
  return scratch;
}
