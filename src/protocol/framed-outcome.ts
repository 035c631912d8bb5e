// An outcome as framed JSON writes it.
import type { Outcome, OutputItem } from "../session/backend.js";

function contentItem(item: OutputItem): object {
  if (item.type === "text") return { type: "input_text", text: item.text };
  if (item.type === "audio") return { type: "input_audio", audio_url: item.url };
  return { type: "input_image", image_url: item.url, detail: item.detail };
}

export function missingCellError(cellId: string): string {
  return `exec cell ${cellId} not found`;
}

/** Clients before Codex 0.152 refuse a duration, and later ones require it. */
export function toFramedOutcome(outcome: Outcome, durationNs: number | undefined): object {
  const body = {
    cell_id: outcome.cellId,
    content_items: outcome.output.map(contentItem),
    code_mode_host_duration_ns: durationNs,
  };
  if (outcome.state === "yielded") return { Yielded: body };
  if (outcome.state !== "ended") {
    return { Result: { ...body, error_text: missingCellError(outcome.cellId) } };
  }
  const { category, error = null, attestation } = outcome;
  if (category === "cancelled") return { Terminated: { ...body, attestation } };
  return { Result: { ...body, error_text: error, attestation } };
}
