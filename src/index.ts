/// <reference lib="esnext.disposable" preserve="true" />
export { SealrunError } from "./contract/errors.js";
export { createRuntime } from "./runtime/runtime.js";
export { pin, verify } from "./source/pin.js";

export type { CellLimits, Limits } from "./config/limits.js";
export type { Policy } from "./config/settings.js";
export type { Attestation, Category } from "./contract/attestation.js";
export type { CellOptions } from "./contract/cell-control.js";
export type { Outcome, OutputItem } from "./contract/cell.js";
export type { ErrorCode } from "./contract/errors.js";
export type { FileIdentity, SourceReference } from "./contract/reference.js";
export type { RawSession, ReferenceSession } from "./contract/session.js";
export type { AttestedResult, RunOptions, RunResult, WaitOptions } from "./contract/session.js";
export type { ToolContext, ToolDefinition, Tools } from "./contract/tools.js";
export type { Counters } from "./runtime/counters.js";
export type { Runtime, RuntimeOptions, SessionOptions } from "./runtime/runtime.js";
export type { Store } from "./runtime/store.js";
export type { PinOptions, VerifyOptions } from "./source/pin.js";
