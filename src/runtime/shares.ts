/** Counts a runtime's cells or sessions. Those that wait their turn count too, so no tenant may have all. */
export class Shares {
  readonly #most: number;
  readonly #mostOfTenant: number;
  readonly #ofTenant = new Map<string, number>();
  #total = 0;

  constructor(most: number, cellsPerTenant: number) {
    this.#most = most;
    this.#mostOfTenant = Math.max(0.75 * most, cellsPerTenant);
  }

  hasRoom(tenant: string | undefined): boolean {
    const own = tenant === undefined ? 0 : (this.#ofTenant.get(tenant) ?? 0);
    return this.#total < this.#most && own < this.#mostOfTenant;
  }

  add(tenant: string | undefined, change: number): void {
    this.#total += change;
    if (tenant === undefined) return;
    const own = (this.#ofTenant.get(tenant) ?? 0) + change;
    if (own > 0) this.#ofTenant.set(tenant, own);
    else this.#ofTenant.delete(tenant);
  }
}
