// Preloaded into a real worker. On SIGUSR2, sent once the worker has confined itself, this makes
// real system calls from inside it, and prints how each ended. Its argument is JSON of their targets.
import { spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { Socket } from "node:net";
import { addon } from "../../dist/addon/addon.js";

const { inside, outside, port, bystander } = JSON.parse(process.argv[3]);
const { exitNow } = addon();

const connect = () =>
  new Promise((resolve, reject) =>
    new Socket().on("error", reject).connect(port, "127.0.0.1", resolve),
  );

const ATTEMPTS = {
  readInside: () => fs.closeSync(fs.openSync(inside, "r")),
  readOutside: () => fs.openSync(outside, "r"),
  readOutsideOnAnotherThread: () => fs.promises.open(outside, "r"),
  write: () => fs.openSync(inside, "r+"),
  truncate: () => fs.openSync(inside, fs.constants.O_RDONLY | fs.constants.O_TRUNC),
  create: () => fs.openSync(`${inside}.new`, fs.constants.O_RDONLY | fs.constants.O_CREAT),
  remove: () => fs.unlinkSync(inside),
  connect,
  signal: () => process.kill(bystander, "SIGKILL"),
  spawn: () => {
    const { error } = spawnSync("/bin/true", { stdio: "ignore" });
    if (error) throw error;
  },
};

process.on("SIGUSR2", async () => {
  const results = {};
  for (const [name, attempt] of Object.entries(ATTEMPTS)) {
    results[name] = await Promise.try(attempt).then(
      () => "allowed",
      (error) => error.code,
    );
  }
  fs.writeSync(1, JSON.stringify(results));
  exitNow();
});
