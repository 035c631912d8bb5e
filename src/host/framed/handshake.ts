import { Capability, type ClientMessage } from "../../protocol/framed-client-messages.js";
import type { OutgoingHostMessage } from "../../protocol/framed-host-messages.js";
import { VERSIONS } from "../../seal/reference.js";
import type { Service } from "../service.js";

/** Dual sockets and host-side truncation are declined by being absent. */
const SUPPORTED = [
  Capability.resourceLimits,
  Capability.yieldObservation,
  Capability.delegateCapacity,
  Capability.referenceVersions,
  Capability.code,
];

/** The answer to a client's first message, and what it was granted unless it was rejected. */
export function shakeHands(
  hello: ClientMessage,
  { servesReferences, givesReceipts, answersQuestions }: Service,
  client: string | undefined,
): { answer: OutgoingHostMessage; granted?: Set<string> } {
  const reject = (reason: { type: string; [detail: string]: unknown }) => ({
    answer: { type: "connection/rejected", reason } as const,
  });
  if (hello.type !== "connection/hello") {
    return reject({ type: "invalidHello", message: "first message must be connection/hello" });
  }
  if (!hello.supportedVersions.includes(1)) {
    return reject({ type: "noCompatibleVersion", supportedVersions: [1] });
  }

  const mayUseReferences = servesReferences && client !== undefined;
  const runs = answersQuestions ? [Capability.runs] : [];
  const versions = mayUseReferences ? [...VERSIONS] : [];
  const receipts = mayUseReferences && givesReceipts ? [Capability.receipt] : [];
  const offered = new Set([...hello.requiredCapabilities, ...hello.optionalCapabilities]);
  const granted = offered.intersection(
    new Set<string>([...SUPPORTED, ...versions, ...receipts, ...runs]),
  );
  const referenceVersions = granted.has(Capability.referenceVersions) ? versions : undefined;
  const capability = hello.requiredCapabilities.find((name) => !granted.has(name));
  if (capability !== undefined) {
    return reject({ type: "missingRequiredCapability", capability, referenceVersions });
  }
  const capabilities = [...granted].toSorted();
  return {
    answer: { type: "connection/ready", selectedVersion: 1, capabilities, referenceVersions },
    granted,
  };
}
