// A host that needs two approvers, a program that they approved, and each way to spoil it.
import { execFileSync } from "node:child_process";
import { sha256 } from "./scratch.js";
import { approvedBy, makeSigner } from "./signers.js";

export const SOURCES = {
  "main.mjs": 'import { n } from "./lib.mjs"; text(await tools.double(n));',
  "lib.mjs": "export const n = 21;",
};

export function makeTeam(scratch) {
  const names = ["release", "security", "former", "stranger"];
  const [release, security, former, stranger] = names.map((name) => makeSigner(scratch, name));
  const program = scratch.programOf(SOURCES, { grants: { tools: ["double"] } });
  const approved = approvedBy(program, release, security);
  const lines = `${release.line}${security.line}${former.line}alias-* ${release.publicKey}\n`;
  /** Puts every file back as it was. */
  const reset = () => {
    scratch.programOf(SOURCES);
    scratch.write("approvers", lines);
    scratch.write("revoked", `${former.publicKey}\n`);
  };
  reset();
  const files = { approvers: scratch.path("approvers"), revoked: scratch.path("revoked") };
  return {
    release,
    security,
    former,
    stranger,
    scratch,
    program,
    approved,
    reset,
    policy: { ...files, approvalsNeeded: 2 },
    flags: ["--approvers", files.approvers, "--revoked", files.revoked, "--approvals-needed", "2"],
    withSecond: (approval) => ({ ...program, approvals: [approved.approvals[0], approval] }),
  };
}

const changed = (path) => SOURCES[path].replace(/;$/, " ");
const PAST = "2020-01-01T00:00:00Z";

/** Each is [what is wrong, how to make it from a team, the category]. */
export const SPOILED = [
  ...Object.keys(SOURCES).flatMap((path) => [
    [
      `a changed byte in ${path}`,
      (t) => (t.scratch.write(path, changed(path)), t.approved),
      "digest_mismatch",
    ],
    [
      `a changed byte in ${path}, pinned again`,
      (t) => {
        t.scratch.write(path, changed(path));
        const pinned = (file) =>
          file.path === path ? { ...file, sha256: sha256(changed(path)) } : file;
        return { ...t.approved, files: t.approved.files.map(pinned) };
      },
    ],
  ]),
  ["a further tool", (t) => ({ ...t.approved, grants: { tools: ["double", "other"] } })],
  ["a wider sandbox", (t) => ({ ...t.approved, grants: { tools: ["double"], sandbox: "any" } })],
  ["no approval", (t) => t.program],
  ["an expired signature", (t) => t.withSecond(t.security.approve(t.program, { expires: PAST }))],
  [
    "a removed expiry",
    (t) =>
      t.withSecond({ ...t.security.approve(t.program, { expires: PAST }), expires: undefined }),
  ],
  ["a revoked key", (t) => t.withSecond(t.former.approve(t.program))],
  ["an unlisted key", (t) => t.withSecond(t.stranger.approve(t.program, { by: "security" }))],
  ["a repeated signature", (t) => t.withSecond(t.approved.approvals[0])],
  ["one key under two names", (t) => t.withSecond({ ...t.approved.approvals[0], by: "alias-1" })],
  [
    "a borrowed signature",
    (t) => t.withSecond(t.security.approve({ ...t.program, name: "other" })),
  ],
  ["a wrong namespace", (t) => t.withSecond(t.security.approve(t.program, { namespace: "git" }))],
  ["a source reference", (t) => t.scratch.program("plain.mjs", "text(1);"), "policy_refused"],
].map(([title, make, category = "approval_refused"]) => [title, make, category]);

/** A PATH whose ssh-keygen runs these shell lines first, and then the real one. */
export function pathWithKeygen(scratch, lines) {
  const real = execFileSync("sh", ["-c", "command -v ssh-keygen"], { encoding: "utf8" }).trim();
  scratch.write("bin/ssh-keygen", `#!/bin/sh\nreal=${real}\n${lines}\nexec "$real" "$@"\n`, 0o755);
  return `${scratch.path("bin")}:${process.env.PATH}`;
}
