/// <reference lib="esnext.disposable" preserve="true" />
import "./plumbing/require-node.js";
export { SealrunError } from "./contract/errors.js";
export { createRuntime } from "./runtime/runtime.js";
export { defineTool } from "./tools/tools.js";
export { pin } from "./pin/pin.js";
export { readProgram } from "./pin/approval-files.js";
export { verify } from "./build/verify.js";

export type { CellLimits, Limits } from "./contract/limits.js";
export type { Policy } from "./seal/authenticate.js";
export type { Attestation } from "./seal/attestation.js";
export type { Category } from "./contract/categories.js";
export type { CellOptions } from "./session/cell-callbacks.js";
export type {
  Approver,
  Decider,
  JournaledCall,
  Outcome,
  OutputItem,
  Usage,
} from "./backend/backend.js";
export type { Receipt } from "./backend/backend.js";
export type { ErrorCode } from "./contract/errors.js";
export type { FileIdentity, SourceReference } from "./seal/reference.js";
export type { Program } from "./seal/program.js";
export type { RawSession, ReferenceSession } from "./session/session.js";
export type {
  AttestedResult,
  CodeOptions,
  RunOptions,
  RunResult,
  WaitOptions,
} from "./session/session.js";
export type { CodeError } from "./backend/code-protocol.js";
export type { CodeResult } from "./code/result.js";
export type { ToolCallReport, ToolContext, ToolDefinition, Tools } from "./tools/tools.js";
export type { Counters } from "./runtime/counters.js";
export type { Runtime, RuntimeOptions } from "./runtime/runtime.js";
export type { Runner, SessionOptions } from "./runner/runner.js";
export type { ResumeOptions } from "./runner/resume.js";
export type { Store } from "./runtime/store.js";
export type { PinOptions, VerifyOptions } from "./pin/pin.js";
