import { setTimeout as sleep } from "node:timers/promises";
import * as v from "valibot";
import {
  type Decision,
  deciderFiles,
  judgeDecisions,
  signedDecision,
} from "../../admission/consent.js";
import { hasDecidingKeys } from "../../admission/safeguards.js";
import { sign } from "../../admission/ssh-signature.js";
import { Label } from "../../contract/approval.js";
import { SealrunError } from "../../contract/errors.js";
import { callToDecide, isConfirmed, offeredFor } from "../../journal/consent.js";
import { canGoOn, type OpenCall } from "../../journal/progress.js";
import type { Summary } from "../../journal/reader.js";
import { JournalWriter } from "../../journal/writer.js";
import { isProgram, referenceIn } from "../../seal/reference.js";
import type { SettingsFlags } from "../definitions/flags.js";
import { Exit, say, UsageError, warn } from "../exit.js";
import { journalsOf, settingsFrom } from "../inputs/settings.js";
import { mayProceed } from "../inputs/terminal-prompts.js";

interface Flags extends SettingsFlags {
  yes?: boolean;
  no?: boolean;
  key: string;
  by: string;
}

const HOLD_MS = 5000;

const refusal = (why: string) => new SealrunError("invalid_request", `nothing was decided: ${why}`);

const objectionsTo = (call: OpenCall) => offeredFor(call).filter(({ answer }) => answer === "no");

/** Another decider holds the journal only for a moment. */
async function whenFree<Held>(hold: () => Promise<Held>): Promise<Held> {
  for (const deadline = Date.now() + HOLD_MS; Date.now() < deadline; await sleep(50)) {
    try {
      return await hold();
    } catch (error) {
      if (Object(error).code !== "unavailable") throw error;
    }
  }
  return await hold();
}

function waitingCall(summary: Summary, id: number) {
  const call = summary.open.get(id);
  if (!canGoOn(summary)) throw refusal(`the run ended as ${summary.end?.category}`);
  if (!call?.isPaused) throw refusal(`call ${id} does not wait for a person`);
  const { start } = summary;
  const isForKeys = !start.asksApproval || hasDecidingKeys(start.safeguards);
  if (isConfirmed(start, call.tool) && isForKeys) return call;
  throw refusal(`call ${id} waits for its application's "approve", and not for a key`);
}

function show({ start }: Summary, call: ReturnType<typeof callToDecide>): void {
  const reference = referenceIn(start.program);
  const rows = {
    program: isProgram(reference) ? JSON.stringify(reference.name) : "a source reference",
    digest: call.programDigest,
    run: `${start.runId}, begun at ${start.time}`,
    call: `${call.id}${call.attempt > 0 ? ", which was decided before and is to be made again" : ""}`,
    tool: call.tool,
    input: call.inputJson ?? "none",
  };
  for (const [label, text] of Object.entries(rows)) say(label.padEnd(9) + text);
}

export default async function (name: string, id: number, flags: Flags): Promise<number> {
  const { yes = false, no = false, by } = flags;
  if (yes === no) throw new UsageError("give either --yes or --no");
  const label = v.safeParse(Label, by);
  if (!label.success) throw new UsageError(`--by ${label.issues[0].message}`);
  const settings = await settingsFrom(flags);
  const journals = await journalsOf(settings);
  // It is held only once it is signed, so that a person who thinks holds nobody up.
  using reader = await journals.read(name);
  const shown = reader.summarize();
  const asShown = waitingCall(shown, id);
  const call = callToDecide(shown.start, asShown);
  show(shown, call);
  for (const { by: objector } of objectionsTo(asShown)) {
    warn(`it has a no from ${JSON.stringify(objector)}, which wins if it is valid`);
  }
  const choice = { answer: yes ? "yes" : "no", by } as const;
  if (!(await mayProceed(`Sign "${choice.answer}" as ${JSON.stringify(by)}?`))) return Exit.failed;
  const signed = signedDecision(call, choice);
  const decision: Decision = { ...choice, signature: await sign(signed, flags.key) };
  const files = deciderFiles(settings.policy);
  const [fault] = files ? (await judgeDecisions(call, [decision], files)).faults : [];
  if (fault) throw new SealrunError("approval_refused", `nothing was saved: ${fault}`);

  await using undo = new AsyncDisposableStack();
  const held = undo.adopt(await whenFree(() => journals.hold(name, settings.policy)), (each) =>
    each.release(),
  );
  const summary = held.reader.summarize();
  const waiting = waitingCall(summary, id);
  const isSame = signedDecision(callToDecide(summary.start, waiting), choice).text === signed.text;
  if (!isSame || (yes && objectionsTo(waiting).length > objectionsTo(asShown).length)) {
    throw refusal("the run has gone on or got a no meanwhile, so look at the call again");
  }
  undo.move();
  const writer = JournalWriter.reopen(held, summary);
  writer.add({
    type: "decision",
    id,
    at: Date.now() - Date.parse(summary.start.time),
    ...decision,
  });
  await writer.close();
  if (writer.failure) throw new Error(writer.failure.cause);
  const next = files ? "Resume the run" : "Its key has not been checked yet. A resume checks it";
  say(`Call ${id} has a ${choice.answer} from ${JSON.stringify(by)}. ${next}.`);
  return Exit.completed;
}
