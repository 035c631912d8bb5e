/// <reference lib="esnext.disposable" preserve="true" />
// `sealrun/postgres`: journals that every machine of a service can resume.
import "../plumbing/require-node.js";
import type { JournaledCall } from "../backend/backend.js";
import { refuseUnknownOptions } from "../plumbing/schema.js";
import { openCalls } from "./doubts.js";
import { stateOf } from "./progress.js";
import { offerAs } from "./stores/choice.js";
import type { PostgresPool } from "./stores/database.js";
import { NoSuchJournal, PostgresStore } from "./stores/postgres-store.js";

export interface UnfinishedRun {
  journal: string;
  tenant: string | undefined;
  paused: JournaledCall[];
  inDoubt: JournaledCall[];
}

export interface PostgresJournals {
  /** The runs that paused or were interrupted, oldest first. `prefix` keeps only the names that start with it. */
  listUnfinished(options?: { prefix?: string | undefined }): Promise<UnfinishedRun[]>;
  /** Resolves to whether there was such a journal. Only with `force` may its run be unfinished. */
  remove(journal: string, options?: { force?: boolean | undefined }): Promise<boolean>;
}

/** For the setting `journals`. It makes its tables on first use, and never ends the pool. */
export function postgresJournals(pool: PostgresPool): PostgresJournals {
  // A `Client` runs one statement at a time, perhaps inside a transaction of the application's.
  if (typeof Object(pool).query !== "function" || !("totalCount" in pool)) {
    throw new TypeError('postgresJournals takes a Pool of the package "pg"');
  }
  const store = new PostgresStore(() => pool);
  const journals: PostgresJournals = {
    async listUnfinished(options = {}) {
      refuseUnknownOptions(options, ["prefix"]);
      const runs: UnfinishedRun[] = [];
      for (const journal of await store.namesUnder(options.prefix ?? "")) {
        // It may have been resumed, or removed, since it was listed.
        using reader = await store.read(journal).catch((error: unknown) => {
          if (error instanceof NoSuchJournal) return undefined;
          throw error;
        });
        const summary = reader?.summarize();
        if (!summary || stateOf(summary) === "finished") continue;
        runs.push({ journal, tenant: summary.start.tenant, ...openCalls(summary) });
      }
      return runs;
    },
    async remove(journal, options = {}) {
      refuseUnknownOptions(options, ["force"]);
      if (typeof journal !== "string") throw new TypeError("a journal's name must be a string");
      return await store.remove(journal, options.force === true);
    },
  };
  offerAs(journals, store);
  return journals;
}
