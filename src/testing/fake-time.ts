// A cell that follows a record which is made up as it asks. Its clock stands still, and jumps to the
// next timer once no call is open.
import type { ToolCall } from "../backend/backend.js";
import { type Message, Need, type TimingReply } from "../ipc/messages.js";
import type { CellJournal } from "../journal/cell-journal.js";

const MANY_READINGS = 2 ** 30;

export class FakeTime implements CellJournal {
  readonly runId = crypto.randomUUID();
  readonly setup: CellJournal["setup"];
  readonly region = { timeZone: "UTC", locale: "C" };
  readonly isReplay = true;
  #calls = 0;

  constructor(startedAt: number) {
    this.setup = { seed: "0".repeat(63) + "1", startedAt, mode: "replay", isVersion1: false };
  }

  gate(_call: ToolCall, start: () => void): void {
    this.#calls++;
    start();
  }

  timing({ number: need, text }: Message): TimingReply {
    const [taken = 0, time = 0] = text.split(" ").map(Number);
    const reply = (timing: TimingReply["timing"]) => ({
      isLive: false,
      answers: this.#calls,
      timing,
    });
    if (need === Need.clock) return reply({ steps: "", clock: [time, MANY_READINGS] });
    // The cell then sleeps, until its time is up.
    if (need === Need.answer) return { ...reply(null), answers: Math.max(this.#calls, taken + 1) };
    return reply({ steps: taken < this.#calls ? "a" : "t", clock: [] });
  }

  attach(): void {}
  emitted(): void {}
  finishing(): undefined {}
  async close(): Promise<undefined> {}
}
