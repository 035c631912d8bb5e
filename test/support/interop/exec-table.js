// Requests whose answers must be the stock server's. Each row is given a client, in order.
import { base64 } from "./exec-client.js";

export const NAMES = [
  "a b",
  "it's",
  'q"q',
  "new\nline\n",
  "-rf",
  "né 日本",
  "$(touch x)`touch y`",
  "%s\\n*",
];
const EVERY_BYTE = Buffer.from(Array.from({ length: 512 }, (_, index) => index % 256));

export const FIXTURE = `mkdir -p tree/sub/deep tree/.hidden empty locked
  printf hello >file; : >zero; echo one >tree/one; echo two >tree/sub/two; echo h >tree/.hidden/h
  printf '#!/bin/sh\\necho ran' >script; chmod 755 script; echo s >secret; chmod 0 secret locked
  echo r >readonly; chmod 444 readonly; mkfifo fifo
  ln -s file link; ln -s absent dangling; ln -s loop loop; ln -s ../one tree/sub/up; ln -s .. tree/sub/parent`;

const file = (method, name, more) => [
  `${method} ${JSON.stringify(name)} ${JSON.stringify(more)?.slice(0, 90) ?? ""}`,
  (client) => client.request(`fs/${method}`, { path: client.uri(name), ...more }),
];
const write = (name, data) => file("writeFile", name, { dataBase64: base64(data) });
const copy = (from, to, recursive = false) => [
  `copy ${from} ${to} ${recursive}`,
  (client) =>
    client.request("fs/copy", {
      sourcePath: client.uri(from),
      destinationPath: client.uri(to),
      recursive,
    }),
];
const raw = (method, params) => [
  `${method} ${JSON.stringify(params)}`,
  (client) => client.request(method, params),
];
const run = (script, params) => [
  `run ${JSON.stringify([script, params])}`,
  (client) => client.run(script, params),
];
const badStart = (name, params) => [
  `start ${name}`,
  (client) => client.request("process/start", client.startParams("", params(client))),
];
const walk = (name, options) =>
  file("walk", name, {
    options: {
      ...options,
      maxDepth: 6,
      maxDirectories: 99,
      maxEntries: 99,
      followDirectorySymlinks: false,
      ...options,
    },
  });
const talk = (name, script, params, act) => [
  name,
  async (client) => {
    const process = await client.start(script, params);
    await process.prints(/ready/);
    return [await act(process), await process.ending(), await process.call("terminate")];
  },
];

const ODD = [
  "file",
  "zero",
  "tree",
  "link",
  "dangling",
  "loop",
  "absent",
  "file/x",
  "secret",
  "locked/x",
  "fifo",
];

export const TABLE = [
  raw("environment/status", null),
  raw("initialize", { clientName: "again" }),
  raw("no/such", {}),
  raw("fs/readFile", {}),
  raw("fs/readFile", { path: "/plain" }),
  ["a line that is not JSON", (client) => client.answerTo(-1, "{{")],
  ...["getMetadata", "readFile", "canonicalize", "readDirectory"].flatMap((method) =>
    ODD.map((name) => file(method, name)),
  ),
  ...NAMES.flatMap((name) => [
    file("createDirectory", `names/${name}`),
    write(`names/${name}/${name}`, EVERY_BYTE),
    file("readFile", `names/${name}/${name}`),
    file("canonicalize", `names/${name}/${name}`),
  ]),
  file("readDirectory", "names"),
  // The stock walk loses the newlines of a name.
  file("remove", "names/new\nline\n"),
  walk("names"),
  walk("tree"),
  walk("tree", { followDirectorySymlinks: true, pruneHiddenDirectories: true }),
  walk("tree", { maxDepth: 0 }),
  walk("tree", { maxEntries: 2 }),
  walk("tree", { maxDirectories: 2 }),
  walk("tree", { maxEntries: 0 }),
  walk("absent"),
  walk("file"),
  ...[
    "absent/x",
    "tree",
    "file/x",
    "readonly",
    "locked/x",
    "loop",
    "link",
    "dangling",
    "script",
  ].map((name) => write(name, "#!/bin/sh\necho new")),
  write("zero", ""),
  write("large", Buffer.alloc(3_000_000, EVERY_BYTE)),
  file("readFile", "large"),
  file("writeFile", "bad", { dataBase64: "!" }),
  run("cat file absent readonly; ./script; readlink link; readlink dangling"),
  ...["tree", "file", "x/y"].map((name) => file("createDirectory", name, { recursive: false })),
  file("createDirectory", "tree"),
  copy("script", "script2"),
  copy("link", "link2"),
  copy("tree", "tree2"),
  copy("tree", "tree2", true),
  copy("tree", "tree/sub/inner", true),
  copy("nothing", "x"),
  copy("file", "nowhere/x"),
  run("./script2; readlink link2; find tree2 | sort"),
  file("remove", "tree2", { recursive: false, force: false }),
  ...["nothing", "link2", "empty"].map((name) =>
    file("remove", name, { recursive: false, force: false }),
  ),
  ...["nothing", "tree2", "names"].map((name) => file("remove", name)),
  file("readDirectory", "."),
  file("open", "large", { handleId: "h" }),
  file("open", "large", { handleId: "h" }),
  file("open", "nothing", { handleId: "i" }),
  ...[
    [0, 10],
    [2_999_990, 10],
    [2_999_995, 10],
    [4e6, 1],
    [0, 0],
  ].map(([offset, len]) => raw("fs/readBlock", { handleId: "h", offset, len })),
  raw("fs/close", { handleId: "h" }),
  raw("fs/readBlock", { handleId: "h", offset: 0, len: 1 }),

  run("echo out; echo err >&2; exit 3"),
  run("exit 255"),
  run("kill -TERM $$"),
  run("cat; echo ended"),
  run("(sleep 0.2; echo late) & echo early"),
  run("", { argv: ["printf", "[%s]", ...NAMES, ""] }),
  run("", { argv: ["env"], env: { PATH: "/usr/bin:/bin" } }),
  run('printf %s "$ODD"', { env: { ODD: NAMES.join() } }),
  run("stty size; test -t 0 && test -t 2 && echo terminal >&2; exit 4", { tty: true }),
  badStart("with no program", () => ({ argv: [] })),
  badStart("a missing program", () => ({ argv: ["no-such-program"] })),
  badStart("a file that is no program", () => ({ argv: ["./readonly"] })),
  badStart("in a missing directory", (client) => ({ cwd: client.uri("nothing") })),
  talk(
    "stdin, with a repeated write",
    "echo ready; head -n 2",
    { pipeStdin: true },
    async ({ write: send }) => [
      await send("a\n", "1"),
      await send("a\n", "1"),
      await send("b\n", "2"),
    ],
  ),
  talk(
    "a terminal's input",
    'echo ready; read -r line; echo "got $line"',
    { tty: true },
    (process) => process.write("hi\n"),
  ),
  talk(
    "Ctrl-C on a terminal",
    "trap 'exit 7' INT; echo ready; read -r _",
    { tty: true },
    (process) => process.write("\x03"),
  ),
  talk("an interrupt", "echo ready; exec sleep 30", {}, async (process) => [
    await process.write("x"),
    await process.call("signal", { signal: "interrupt" }),
  ]),
  talk("terminating a group", "sleep 30 & echo ready; wait", {}, (process) =>
    process.call("terminate"),
  ),
  // The pause keeps a stock server on a busy machine from numbering the exit before the output.
  talk("reading after the close", "echo ready; sleep 0.5", {}, async (process) => {
    await process.next("closed");
    return process.call("read", { afterSeq: null, maxBytes: null, waitMs: 0 });
  }),
  raw("process/read", { processId: "none" }),
  raw("process/write", { processId: "none", chunk: "", writeId: "1" }),
  raw("process/signal", { processId: "none", signal: "interrupt" }),
  raw("process/terminate", { processId: "none" }),
];
