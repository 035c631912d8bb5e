// `npm run test:sanitize`: the native tests under AddressSanitizer and UBSan.
import { spawnSync } from "node:child_process";
import { Command, InvalidArgumentError } from "commander";
import { buildNativeTests } from "./build.js";

const SANITIZE = ["-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"];

function digits(text) {
  if (/^\d{1,9}$/.test(text)) return text;
  throw new InvalidArgumentError("Give a whole number of at most 9 digits.");
}

const { seconds, seed } = new Command("npm run test:sanitize --")
  .option("--seconds <n>", "how long to fuzz the path walk", digits, "5")
  .option("--seed <n>", "the seed of the first tree", digits, "1")
  .parse()
  .opts();

const { status } = spawnSync(buildNativeTests(SANITIZE), [seconds, seed], { stdio: "inherit" });
process.exitCode = status ?? 1;
