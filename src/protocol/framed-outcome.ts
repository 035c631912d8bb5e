// An outcome as framed JSON writes and reads it.
import type { OutputItem } from "../backend/backend.js";
import type { FramedOutcome, Reply } from "./framed-host-messages.js";
import type { WireOutcome } from "./wire-outcome.js";

type Body = Extract<FramedOutcome, { Terminated: unknown }>["Terminated"];
type WaitReply = Extract<Reply, { type: "wait/completed" }>;

function contentItem(item: OutputItem): Body["content_items"][number] {
  if (item.type === "text") return { type: "input_text", text: item.text };
  if (item.type === "audio") return { type: "input_audio", audio_url: item.url };
  return { type: "input_image", image_url: item.url, detail: item.detail };
}

/** Clients before Codex 0.152 refuse a duration, and later ones require it. */
export function toFramedOutcome(
  outcome: WireOutcome,
  durationNs: number | undefined,
): FramedOutcome {
  const { state, cellId, output, error = null, ...ended } = outcome;
  const body = {
    cell_id: cellId,
    content_items: output.map(contentItem),
    code_mode_host_duration_ns: durationNs,
  };
  if (state === "yielded") return { Yielded: body };
  if (state === "terminated") return { Terminated: { ...body, ...ended } };
  return { Result: { ...body, error_text: error, ...ended } };
}

export function toWaitReply(outcome: WireOutcome, durationNs: number | undefined): WaitReply {
  const framed = toFramedOutcome(outcome, durationNs);
  const found = outcome.state === "missing" ? { MissingCell: framed } : { LiveCell: framed };
  return { type: "wait/completed", outcome: found };
}

export function readWaitReply({ outcome }: WaitReply): WireOutcome {
  if ("LiveCell" in outcome) return readOutcome(outcome.LiveCell);
  return { ...readOutcome(outcome.MissingCell), state: "missing" };
}

export function readOutcome(outcome: FramedOutcome): WireOutcome {
  if ("Yielded" in outcome) return { state: "yielded", ...readBody(outcome.Yielded) };
  if ("Terminated" in outcome) return { state: "terminated", ...readBody(outcome.Terminated) };
  const error = outcome.Result.error_text ?? undefined;
  return { state: "completed", error, ...readBody(outcome.Result) };
}

function readBody(body: Body) {
  const output = body.content_items.map((item): OutputItem => {
    if (item.type === "input_text") return { type: "text", text: item.text };
    if (item.type === "input_audio") return { type: "audio", url: item.audio_url };
    return { type: "image", url: item.image_url, detail: item.detail };
  });
  const { attestation, ending, receipt, salts } = body;
  return { cellId: body.cell_id, output, attestation, ending, receipt, salts };
}
