// Sends an observation's outcome, and ends its call.
import type { Outcome } from "../../backend/backend.js";
import { WaitResponseSchema } from "../../generated/code_mode_pb.js";
import { toWaitResponse } from "../../protocol/grpc-outcome.js";
import { toWireOutcome, type WireOutcome } from "../../protocol/wire-outcome.js";
import { startStopwatch, withoutOutput } from "../service.js";
import type { Call } from "./call.js";

export async function answer(
  call: Call,
  isCode: boolean,
  pending: Promise<Outcome>,
  send: (outcome: WireOutcome) => void,
): Promise<void> {
  try {
    const outcome = await pending;
    try {
      send(toWireOutcome(outcome, isCode));
    } catch (error) {
      const smaller = withoutOutput(outcome, isCode);
      if (!smaller) throw error;
      send(toWireOutcome(smaller, isCode));
    }
    call.finish();
  } catch (error) {
    call.fail(error);
  }
}

export function answerWait(call: Call, isCode: boolean, pending: Promise<Outcome>): void {
  const elapsedNs = startStopwatch();
  void answer(call, isCode, pending, (outcome) => {
    call.send(WaitResponseSchema, toWaitResponse(outcome, elapsedNs()));
  });
}
