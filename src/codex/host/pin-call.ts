// Codex's `exec` text as a call of a pin: its name, and JSON after that if it declares an input.
import { messageOf, SealrunError } from "../../contract/errors.js";
import { parseExactJson } from "../../plumbing/exact-numbers.js";
import type { PlannedPin } from "../channel/plan.js";

export interface PinCall {
  index: number;
  pin: PlannedPin;
  inputJson?: string;
}

export const refusal = (reason: string) => new SealrunError("unavailable", `refused: ${reason}`);

export function parsePinCall(text: string, pins: PlannedPin[], storeBytes: number): PinCall {
  const [name = ""] = text.split(/\s/, 1);
  const index = pins.findIndex((each) => each.name === name);
  const pin = pins[index];
  if (!pin || (!pin.input && text !== name)) {
    const forms = pins.map((each) => (each.input ? `${each.name} <JSON>` : each.name));
    throw refusal(`the text must be exactly one of these names: ${forms.join(", ")}`);
  }
  if (!pin.input) return { index, pin };
  const inputJson = text.slice(name.length);
  try {
    if (inputJson.trim() === "") throw new Error("give it as JSON, after the name and a space");
    if (Buffer.byteLength(inputJson) > storeBytes) {
      throw new Error(`it is past the limit of ${storeBytes} bytes`);
    }
    parseExactJson(inputJson);
    return { index, pin, inputJson };
  } catch (error) {
    throw refusal(`${name} did not run, because of its input: ${messageOf(error)}`);
  }
}
