// An outcome as gRPC writes it.
import type { MessageInitShape } from "@bufbuild/protobuf";
import {
  type ContentItemSchema,
  ImageDetail,
  type OutcomeSchema,
} from "../generated/code_mode_pb.js";
import type { Outcome, OutputItem } from "../session/backend.js";
import { missingCellError } from "./framed-outcome.js";

type GrpcOutcome = MessageInitShape<typeof OutcomeSchema>;

export const GRPC_DETAILS = {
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

function stateOf(outcome: Outcome): GrpcOutcome["state"] {
  if (outcome.state === "yielded") return { case: "yielded", value: {} };
  if (outcome.state !== "ended") {
    return { case: "completed", value: { errorText: missingCellError(outcome.cellId) } };
  }
  if (outcome.category === "cancelled") return { case: "terminated", value: {} };
  return { case: "completed", value: { errorText: outcome.error } };
}

export function toGrpcOutcome(outcome: Outcome, durationNs: number): GrpcOutcome {
  const attestation = outcome.state === "ended" ? outcome.attestation : undefined;
  return {
    cellId: outcome.cellId,
    contentItems: outcome.output.map(contentItem),
    state: stateOf(outcome),
    codeModeHostDurationNs: BigInt(durationNs),
    attestationJson: attestation && JSON.stringify(attestation),
  };
}
