import type { JournaledCall } from "../../backend/backend.js";
import { offeredFor } from "../../journal/consent.js";
import { asShown } from "../../journal/doubts.js";
import { canGoOn } from "../../journal/progress.js";
import type { Summary } from "../../journal/reader.js";
import { shownJson } from "../../tools/checked-input.js";
import type { SettingsFlags } from "../definitions/flags.js";
import { Exit, reportError, say, UsageError } from "../exit.js";
import { journalsOf, settingsFrom } from "../inputs/settings.js";

interface Waiting extends JournaledCall {
  journal: string;
  /** As the journal has them. Only a resume checks their signatures. */
  decisions: { answer: string; by: string }[];
}

function waitingIn(journal: string, summary: Summary): Waiting[] {
  const paused = [...summary.open.values()].filter(({ isPaused }) => isPaused && canGoOn(summary));
  return paused.map((call) => ({
    journal,
    ...asShown(call, summary.start),
    decisions: offeredFor(call).map(({ answer, by }) => ({ answer, by })),
  }));
}

function describe({ journal, callId, name, input, decisions }: Waiting): string {
  const said = decisions.map(({ answer, by }) => `${answer} by ${by}`).join(", ");
  const call = `${name}(${input === undefined ? "" : shownJson(input)})`;
  return `${journal}: call ${callId}${said && ` (${said}, not resumed yet)`}: ${call}`;
}

export default async function (
  place: string | undefined,
  flags: SettingsFlags & { json?: boolean },
): Promise<number> {
  const settings = await settingsFrom(flags);
  if (place === undefined && settings.journals === undefined) {
    throw new UsageError("name the directory that holds the journals");
  }
  const journals = await journalsOf(settings);
  let status: number = Exit.completed;
  for (const name of await journals.namesUnder(place ?? "")) {
    try {
      using reader = await journals.read(name);
      for (const call of waitingIn(name, reader.summarize())) {
        say(flags.json ? shownJson(call) : describe(call));
      }
    } catch (error) {
      reportError(error);
      status = Exit.refused;
    }
  }
  return status;
}
