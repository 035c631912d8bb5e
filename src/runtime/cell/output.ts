// A cell's output and notifications, within their limits.
import { IMAGE_DETAILS, type OutputItem } from "../../backend/backend.js";
import type { LimitName } from "../../backend/limit-endings.js";
import type { CellLimits } from "../../contract/limits.js";
import { FromWorker, type Message } from "../../ipc/messages.js";
import { heapBytes, type MemoryAccount } from "../memory-budget.js";
import { audioItem } from "./audio.js";

const ITEM_OVERHEAD_BYTES = 64;

export class OutputMeter {
  readonly #limits: CellLimits;
  readonly #memory: MemoryAccount;
  #bytes = 0;
  #items = 0;

  constructor(limits: CellLimits, memory: MemoryAccount) {
    this.#limits = limits;
    this.#memory = memory;
  }

  /** Counts a message, and returns the limit that it passes, if any. */
  add({ kind, text, textBytes }: Message): LimitName | undefined {
    if ((this.#bytes += textBytes) > this.#limits.outputBytes) return "outputBytes";
    if (++this.#items > this.#limits.outputItems) return "outputItems";
    if (kind === FromWorker.notify) return undefined;
    const isHeld = this.#memory.tryAdd(ITEM_OVERHEAD_BYTES + heapBytes(text.length, textBytes));
    return isHeld ? undefined : "totalMemoryMb";
  }
}

export function toOutputItem({ kind, number, text }: Message): OutputItem {
  if (kind === FromWorker.text) return { type: "text", text };
  if (kind === FromWorker.audio) return audioItem(text);
  return { type: "image", url: text, detail: IMAGE_DETAILS[number] ?? "high" };
}
