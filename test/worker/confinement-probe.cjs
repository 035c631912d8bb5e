// Preloaded into a real template. As soon as a worker has confined itself, this makes real system
// calls from inside it, and adds how each ended to its greeting. TARGETS holds their targets, as JSON.
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const { getSystemErrorName } = require("node:util");

const addon = require("node-gyp-build")(`${__dirname}/../..`);
const { inside, outside, port, bystander } = JSON.parse(process.env.TARGETS);
// A `Socket` connects on a later tick, and a worker has none.
const { TCP, TCPConnectWrap, constants } = process.binding("tcp_wrap");

const ATTEMPTS = {
  readInside: () => fs.closeSync(fs.openSync(inside, "r")),
  readOutside: () => fs.closeSync(fs.openSync(outside, "r")),
  write: () => fs.openSync(inside, "r+"),
  truncate: () => fs.openSync(inside, fs.constants.O_RDONLY | fs.constants.O_TRUNC),
  create: () => fs.openSync(`${inside}.new`, fs.constants.O_RDONLY | fs.constants.O_CREAT),
  remove: () => fs.unlinkSync(inside),
  connect: () => {
    const errno = new TCP(constants.SOCKET).connect(new TCPConnectWrap(), "127.0.0.1", port);
    if (errno) throw Object.assign(new Error(), { code: getSystemErrorName(errno) });
  },
  signal: () => process.kill(bystander, "SIGKILL"),
  spawn: () => {
    const { error } = spawnSync("/bin/true", { stdio: "ignore" });
    if (error) throw error;
  },
};

function outcomeOf(attempt) {
  try {
    attempt();
    return "allowed";
  } catch (error) {
    return error.code;
  }
}

const { confine } = addon;
addon.confine = (...args) => {
  const pid = Number(fs.readlinkSync("/proc/self")); // `process.pid` is the template's.
  const confinement = confine(...args);
  const outcomes = Object.entries(ATTEMPTS).map(([name, attempt]) => [name, outcomeOf(attempt)]);
  return { ...confinement, pid, attempts: Object.fromEntries(outcomes) };
};
