import { Command, Option } from "commander";
import { VERSION } from "../../generated/build.js";
import { SANDBOX_GRANTS } from "../../seal/program.js";
import { printError } from "../exit.js";
import { bootTemplate, lazily, runCommandLine } from "./action.js";
import { defineCodex } from "./codex.js";
import {
  addAllowToolFlag,
  addCellFlags,
  addJournalFlag,
  addRecordFlags,
  addRunFlags,
  addSettings,
  addSignerFlags,
  addToolFlags,
  CONFIG,
  INPUT,
  JOURNAL_FILE,
  JSON_OUTPUT,
  MCP,
  REFERENCE,
  repeatable,
  SOURCE_FILE,
  TARGET,
  wholeNumber,
} from "./flags.js";
import { defineHost } from "./host.js";
import { addResumeFlags } from "./resume-flags.js";

const sealrun = new Command("sealrun")
  .description("Run reviewed JavaScript by reference, and attest what was parsed.")
  .version(VERSION)
  .showHelpAfterError("(add --help for usage)")
  .configureOutput({ outputError: printError })
  .exitOverride();

const sourceCommand = (name: string) => addSettings(sealrun.command(name), "files", "size");
const journalCommand = (name: string) => addSettings(sealrun.command(name), "journals");

sourceCommand("pin")
  .description("print the reference to a reviewed file")
  .argument("<file>", "a path that lies beneath the root")
  .option("--sha256 <hex>", "refuse any other content")
  .option("--portable", "fit any copy of the file, on any host")
  .option("--out <file>", "write the reference here; a failure leaves the file as it was")
  .action(lazily(() => import("../commands/pin.js")));

addSettings(sourceCommand("build"), "confinement")
  .description("make a program of a file and all that it imports")
  .argument(
    "<file...>",
    "a JavaScript or TypeScript module beneath the root, or programs to --check",
  )
  .option("--out <file>", "the program to write, or to bring up to date")
  .option("--check", "write nothing, and fail if building again would change one of the programs")
  .option("--name <name>", "the program's name (default: that of the entry)")
  .option("--input-schema <file>", "a JSON Schema that its input must fit")
  .option("--grant-tool <name>", "a tool that it may call; repeatable", repeatable(String))
  .option(
    "--confirm-tool <name>",
    "a tool that it may call only with a person's consent; repeatable",
    repeatable(String),
  )
  .addOption(
    new Option("--grant-sandbox <mode>", "the Codex sandbox that it needs").choices(SANDBOX_GRANTS),
  )
  .addOption(
    new Option("--globals <set>", "web adds URL, console, crypto and more").choices([
      "codex",
      "web",
    ]),
  )
  .action(lazily(() => import("../commands/build.js")));

addSignerFlags(addSettings(sourceCommand("approve"), "keys"))
  .description("authenticate programs, show what they may do, and sign them")
  .argument("<file...>", "files that each hold a program")
  .option("--since <ref>", "show what has changed since this Git commit, and sign in a file apart")
  .option("--expires <time>", "a day or a time in UTC, as in 2030-01-31 (default: never)")
  .action(lazily(() => import("../commands/approve.js")));

addToolFlags(addCellFlags(sealrun.command("verify")))
  .description("check references without running them, and explain each refusal")
  .argument("<ref...>", "files that each hold a reference, or - for stdin")
  .option(...INPUT)
  .action(lazily(() => import("../commands/verify.js")));

addJournalFlag(addRecordFlags(addToolFlags(addRunFlags(journalCommand("run")))))
  .description("run a reference: output on stdout, the attestation on stderr")
  .argument(...REFERENCE)
  .option("--host <url>", "run on a listening host, at a ws, wss, grpc or grpcs URL")
  .option("--token-file <file>", "a file that holds the host's token")
  .option("--tls-ca <file>", "the authorities that the host's certificate must come from")
  .option("--tls-cert <file>", "a client certificate to show the host")
  .option("--tls-key <file>", "that certificate's private key")
  .hook("preAction", bootTemplate)
  .action(lazily(() => import("../commands/run.js")));

journalCommand("verify-receipt")
  .description("check a receipt and print it; only a run that completed exits with 0")
  .argument("<receipt>", "a file that holds a receipt")
  .requiredOption("--key <file>", "the signer's public key, in PEM")
  .option("--reference <ref>", "the reference that it must be of")
  .option(...CONFIG)
  .option("--journal <name>", "the journal that it must be of")
  .action(lazily(() => import("../commands/verify-receipt.js")));

addJournalFlag(addToolFlags(addRunFlags(journalCommand("exec"))))
  .description("run source that is not pinned yet, with full error text and no attestation")
  .argument(...SOURCE_FILE)
  .hook("preAction", bootTemplate)
  .action(lazily(() => import("../commands/exec.js")));

journalCommand("show")
  .option(...CONFIG)
  .description("print a recorded run as a timeline of its calls")
  .argument(...JOURNAL_FILE)
  .option("--full", "do not shorten long inputs and results")
  .action(lazily(() => import("../commands/show.js")));

addSettings(journalCommand("replay"), "files", "confinement")
  .description("run a program against its record, with no tool called, and print its full error")
  .argument(...JOURNAL_FILE)
  .option("--draft <file>", "an edited source file, or a reference to one, to run in its place")
  .option("--full", "show the inputs of calls that differ, even off a terminal")
  .option(...JSON_OUTPUT)
  .action(lazily(() => import("../commands/replay.js")));

addRecordFlags(addResumeFlags(addToolFlags(addCellFlags(journalCommand("resume"))))).action(
  lazily(() => import("../commands/resume.js")),
);

journalCommand("pending")
  .option(...CONFIG)
  .description("list the calls that wait for a person, with their inputs")
  .argument("[dir]", "a directory of journals, or the start of their names under --journals")
  .option("--json", "print one JSON object for each call")
  .action(lazily(() => import("../commands/pending.js")));

addSignerFlags(addSettings(journalCommand("decide"), "files", "keys"))
  .description("show a call that waits for a person, and sign your answer to it")
  .argument(...JOURNAL_FILE)
  .argument("<n>", "the call's number", wholeNumber)
  .option("--yes", "let the call be made")
  .option("--no", "let the call be declined")
  .action(lazily(() => import("../commands/decide.js")));

sealrun
  .command("audit")
  .description("check that evidence logs are whole, and list their runs")
  .argument("<log...>", "a log and its rotated files, in any order")
  .option("--key <file>", "a signer's public key, in PEM; repeatable", repeatable(String))
  .option("--since <time>", "a day or a time in UTC, as in 2030-01-01")
  .option("--until <time>", "the last day or time")
  .option("--head <hash>", "the last hash of an earlier audit, which the log must still hold")
  .option("--json", "print one JSON object")
  .action(lazily(() => import("../commands/audit.js")));

const mcp = sealrun.command("mcp");

addSettings(addToolFlags(addCellFlags(mcp)), "signing", "evidence", "journalDir")
  .description("serve reviewed programs as MCP tools, on stdio")
  .argument("[program...]", "files that hold programs, besides those of the settings file")
  .option("--code", "also serve run_code, which runs the client's own code with the tools")
  .option(
    "--code-tool <name>",
    "a tool that this code may call besides the programs; repeatable",
    repeatable(String),
  )
  .option(
    "--trust-tool <name>",
    "a tool that this code may call unasked; repeatable",
    repeatable(String),
  )
  .option(
    "--pin-tool <name>",
    "a tool to declare even if the rest must be searched for; repeatable",
    repeatable(String),
  )
  .option(
    "--max-result-chars <n>",
    "cut the code's result to this length (default: 24000)",
    wholeNumber,
  )
  .option("--no-structured-content", "send a program's output only once, as content")
  .action(lazily(() => import("../commands/mcp.js")));

mcp
  .command("login")
  .description("log in to an HTTP server by OAuth, and keep its tokens for the other commands")
  .argument("<name>", "the server's name in the file")
  .option(...MCP)
  .option("--scope <scopes>", "what to ask for (default: what the server says that it needs)")
  .option(
    "--client-id <id>",
    "a client that you have registered; SEALRUN_MCP_CLIENT_SECRET is its secret",
  )
  .option(
    "--port <n>",
    "the port of 127.0.0.1 that the browser returns to (default: any)",
    wholeNumber,
  )
  .action(lazily(() => import("../commands/mcp-login.js")));

addAllowToolFlag(sealrun.command("types").requiredOption(...MCP))
  .description("print TypeScript declarations for the tools of MCP servers")
  .action(lazily(() => import("../commands/types.js")));

sealrun
  .command("exec-server")
  .description("be Codex's exec-server on stdio, with the work done on another machine")
  .requiredOption(...TARGET)
  .action(lazily(() => import("../commands/exec-server.js")));

defineHost(sealrun.command("host"));
defineCodex(sealrun.command("codex"));

sealrun
  .command("doctor")
  .description("check Node, the addon, real cells and their confinement")
  .action(lazily(() => import("../commands/doctor.js")));

export function main(args: string[]): Promise<never> {
  return runCommandLine(sealrun, args);
}
