import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";

const CHECKOUT = join(import.meta.dirname, "..");
const STRICT = ["-std=c++20", "-Wall", "-Wextra", "-Werror"];

/** Builds a C++ program into .cache/ unless it is there, and returns its path. */
export function compile(name, patterns, flags = []) {
  const files = fs.globSync(patterns, { cwd: CHECKOUT }).toSorted();
  const digest = createHash("sha256").update(flags.join(" "));
  for (const file of files) digest.update(fs.readFileSync(join(CHECKOUT, file)));
  const program = join(CHECKOUT, ".cache/programs", `${name}-${digest.digest("hex").slice(0, 16)}`);
  if (fs.existsSync(program)) return program;

  fs.mkdirSync(join(program, ".."), { recursive: true });
  const sources = files.filter((file) => file.endsWith(".cc"));
  const draft = `${program}.${process.pid}`;
  const args = [...STRICT, ...flags, ...sources, "-o", draft];
  execFileSync(process.env.CXX ?? "c++", args, { cwd: CHECKOUT, stdio: "inherit" });
  fs.renameSync(draft, program);
  return program;
}
