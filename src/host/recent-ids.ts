const REMEMBERED = 4096;

/** The latest ids of some kind, to catch their reuse in bounded memory. */
export class RecentIds extends Set<string> {
  override add(id: string): this {
    if (this.size >= REMEMBERED) this.delete(this.values().next().value ?? id);
    return super.add(id);
  }
}
