// The store that the setting `journals` names.
import { SealrunError } from "../../contract/errors.js";
import type { PostgresPool } from "./database.js";
import { FILES } from "./files.js";
import { PostgresStore } from "./postgres-store.js";
import type { JournalStore } from "./store.js";

/** The store behind each object that `postgresJournals` gave, and behind each URL. */
const ofObjects = new WeakMap<object, PostgresStore>();
const ofUrls = new Map<string, PostgresStore>();

export function offerAs(journals: object, store: PostgresStore): void {
  ofObjects.set(journals, store);
}

async function poolAt(connectionString: string): Promise<PostgresPool> {
  const { Pool } = await import("pg").catch((cause: unknown) => {
    const message = 'journals in PostgreSQL need the package "pg": install it beside sealrun';
    throw new SealrunError("invalid_settings", message, { cause });
  });
  return new Pool({ connectionString, allowExitOnIdle: true, connectionTimeoutMillis: 10_000 });
}

function storeAt(url: string): PostgresStore {
  const store = ofUrls.get(url) ?? new PostgresStore(() => poolAt(url));
  ofUrls.set(url, store);
  return store;
}

export function journalStoreOf({ journals }: { journals?: string | object | undefined }) {
  const store: JournalStore | undefined =
    typeof journals === "string" ? storeAt(journals) : journals ? ofObjects.get(journals) : FILES;
  if (store) return store;
  const message = 'invalid settings: "journals" must be a URL, or come from postgresJournals(pool)';
  throw new SealrunError("invalid_settings", message);
}
