import * as fs from "node:fs";
import { resolveSettings } from "../../dist/config/settings.js";
import { JournalReader } from "../../dist/journal/reader.js";
import { replayJournal } from "../../dist/runtime/replay.js";
import { jsonLines } from "./processes.js";
import { sha256 } from "./scratch.js";

export const linesOf = (journal) => jsonLines(fs.readFileSync(journal, "utf8"));

/** What `sealrun replay` does, without its printing. */
export async function replay(journal, { root, draft } = {}) {
  using reader = new JournalReader(journal);
  return await replayJournal(reader, reader.summarize(), {
    settings: resolveSettings({ root }),
    draft,
  });
}

/** The journal as it was when the process died just after writing `count` lines. */
export function cutAfter(journal, count, copy = `${journal}.${count}`) {
  const lines = fs.readFileSync(journal, "utf8").split("\n");
  fs.writeFileSync(copy, `${lines.slice(0, count).join("\n")}\n`, { mode: 0o600 });
  return copy;
}

/** The text of a journal of these lines, chained as docs/journals.md says. */
export function rechain(lines) {
  let previous = "";
  const chained = lines.map(({ hash: _hash, ...line }) => {
    const body = JSON.stringify(line).slice(0, -1);
    previous = sha256(previous + body);
    return `${body},"hash":"${previous}"}\n`;
  });
  return chained.join("");
}
