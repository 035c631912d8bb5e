// An outcome as gRPC writes and reads it.
import type { MessageInitShape } from "@bufbuild/protobuf";
import { IMAGE_DETAILS, type OutputItem } from "../backend/backend.js";
import {
  type ContentItem,
  type ContentItemSchema,
  ImageDetail,
  type Outcome as OutcomeMessage,
  type OutcomeSchema,
  type WaitResponse,
} from "../generated/code_mode_pb.js";
import { parseEnvelope } from "../plumbing/json.js";
import { ProtocolError } from "./errors.js";
import type { WireOutcome } from "./wire-outcome.js";

type GrpcOutcome = MessageInitShape<typeof OutcomeSchema>;

const GRPC_DETAILS = {
  auto: ImageDetail.AUTO,
  low: ImageDetail.LOW,
  high: ImageDetail.HIGH,
  original: ImageDetail.ORIGINAL,
} as const;

function contentItem(item: OutputItem): MessageInitShape<typeof ContentItemSchema> {
  if (item.type === "text") return { item: { case: "text", value: { text: item.text } } };
  if (item.type === "audio") return { item: { case: "audio", value: { audioUrl: item.url } } };
  const detail = GRPC_DETAILS[item.detail];
  return { item: { case: "image", value: { imageUrl: item.url, detail } } };
}

export function toGrpcOutcome(outcome: WireOutcome, durationNs: number): GrpcOutcome {
  const { state, cellId, output, error, attestation, ending, receipt, salts } = outcome;
  return {
    cellId,
    contentItems: output.map(contentItem),
    state:
      state === "yielded" || state === "terminated"
        ? { case: state, value: {} }
        : { case: "completed", value: { errorText: error } },
    codeModeHostDurationNs: BigInt(durationNs),
    // What is undefined stays so.
    attestationJson: JSON.stringify(attestation),
    endingJson: JSON.stringify(ending),
    receiptJson: JSON.stringify(receipt),
    saltsJson: JSON.stringify(salts),
  };
}

export function toWaitResponse(outcome: WireOutcome, durationNs: number) {
  const found = outcome.state === "missing" ? "missingCell" : "liveCell";
  return { cell: { case: found, value: toGrpcOutcome(outcome, durationNs) } } as const;
}

function readItem({ item }: ContentItem): OutputItem {
  if (item.case === "text") return { type: "text", text: item.value.text };
  if (item.case === "audio") return { type: "audio", url: item.value.audioUrl };
  if (item.case !== "image") throw new ProtocolError("an output item of an unknown kind");
  const detail = IMAGE_DETAILS.find((name) => GRPC_DETAILS[name] === item.value.detail) ?? "high";
  return { type: "image", url: item.value.imageUrl, detail };
}

function readJson(json: string | undefined): unknown {
  return json === undefined ? undefined : parseEnvelope(json, () => false);
}

export function readOutcome(message: OutcomeMessage): WireOutcome {
  const { cellId, contentItems, state } = message;
  if (state.case === undefined) throw new ProtocolError("an outcome with no state");
  return {
    state: state.case,
    cellId,
    output: contentItems.map(readItem),
    error: state.case === "completed" ? state.value.errorText : undefined,
    attestation: readJson(message.attestationJson),
    ending: readJson(message.endingJson),
    receipt: readJson(message.receiptJson),
    salts: readJson(message.saltsJson),
  };
}

export function readWaitResponse({ cell }: WaitResponse): WireOutcome {
  if (cell.case === undefined) throw new ProtocolError("a response with no outcome");
  const outcome = readOutcome(cell.value);
  return cell.case === "liveCell" ? outcome : { ...outcome, state: "missing" };
}
