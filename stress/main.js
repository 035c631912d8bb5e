// `npm run stress`: every attack on every target in turn, then a table of outcomes.
import { statSync } from "node:fs";
import { tmpdir } from "node:os";
import { resolve } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import { ATTACKS, race, REFUSALS } from "./race.js";
import { TARGETS } from "./targets.js";

const BAR_WIDTH = 30;

function parseRounds(text) {
  if (!/^[1-9]\d{0,14}$/.test(text)) throw new InvalidArgumentError("Give a whole number above 0.");
  return Number(text);
}

function parseDirectory(text) {
  // npm runs scripts in the checkout, wherever the user stands.
  const path = resolve(process.env.INIT_CWD ?? ".", text);
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) return path;
  throw new InvalidArgumentError("Give a directory that exists.");
}

/** Redraws one line on a terminal; elsewhere, prints a line for each tenth. */
function progressBar(total) {
  const { isTTY } = process.stderr;
  const steps = isTTY ? 100 : 10;
  let done = 0;
  let shown = 0;
  return () => {
    const step = Math.floor(Math.min(++done / total, 1) * steps);
    if (step === shown) return;
    shown = step;
    const bar = "#".repeat((step * BAR_WIDTH) / steps).padEnd(BAR_WIDTH, ".");
    const end = isTTY && step < steps ? "\r" : "\n";
    process.stderr.write(`[${bar}] ${(step * 100) / steps}%${end}`);
  };
}

function printTable(tallies) {
  const header = [
    "attack",
    "target",
    "rounds",
    "ran",
    ...REFUSALS.map((name) => name.split("_")[0]),
    "broken",
  ];
  const counts = tallies.map(({ rounds, ran, refused, broken }) => [
    rounds,
    ran,
    ...REFUSALS.map((category) => refused[category] ?? 0),
    broken,
  ]);
  const totals = counts.reduce((sums, row) => sums.map((sum, column) => sum + row[column]));
  const rows = counts.map((row, index) => [tallies[index].attack, tallies[index].target, ...row]);
  for (const [name, ...cells] of [header, ...rows, ["total", "", ...totals]]) {
    console.log(name.padEnd(14) + cells.map((cell) => String(cell).padStart(9)).join(""));
  }
}

const { dir, rounds, only } = new Command("npm run stress --")
  .description("Race a second process against authentication.")
  .option("--dir <dir>", "a directory on the file system to test", parseDirectory, tmpdir())
  .option("--rounds <n>", "rounds in all, shared among the races", parseRounds, 24_000)
  .addOption(
    new Option("--only <kind>", "race one kind of reference").choices(Object.keys(TARGETS)),
  )
  .parse()
  .opts();

const targets = only ? TARGETS[only] : Object.values(TARGETS).flat();
const raceCount = ATTACKS.length * targets.length;
const share = Math.ceil(rounds / raceCount);
const onRound = progressBar(share * raceCount);
const tallies = [];
try {
  for (const attack of ATTACKS) {
    for (const target of targets) {
      tallies.push(await race(attack, { dir, target, rounds: share, onRound }));
    }
  }
} catch (error) {
  console.error(`cannot race in ${dir}: ${error.message}`);
  process.exit(2);
}
printTable(tallies);

const failed = tallies.filter((tally) => tally.failure !== undefined);
for (const { attack, target, failure } of failed) {
  console.log(`FAILED ${attack}, ${target}: ${failure}`);
}
if (failed.length > 0) process.exitCode = 1;
else console.log("Passed: every round ran the pinned bytes, or was refused with no isolate.");
