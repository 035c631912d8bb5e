// Each adapter fits the type that its framework asks for.
import type { Executor } from "@cloudflare/codemode";
import type { CodeModeTransport } from "@mastra/core/tools";
import type { IsolateDriver } from "@tanstack/ai-code-mode";
import { type AdapterOptions, createSealrunExecutor } from "sealrun/cloudflare";
import { createSealrunTransport } from "sealrun/mastra";
import { createSealrunDriver } from "sealrun/tanstack";

const options: AdapterOptions = { limits: { memoryMb: 64 } };
await using executor = createSealrunExecutor(options) satisfies Executor;
await using transport = createSealrunTransport() satisfies CodeModeTransport;
await using driver = createSealrunDriver() satisfies IsolateDriver;

const { result } = await executor.execute("async () => 6 * 7", []);
console.log(result, typeof transport.run, typeof driver.createContext);
