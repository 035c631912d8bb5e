// Uses every export that needs no optional peer. Node runs this file as it is.
import { createRuntime, pin, SealrunError, type SourceReference, verify } from "sealrun";
import { connect } from "sealrun/client";
import { connectMcp } from "sealrun/mcp";

export { postgresJournals } from "sealrun/postgres";
export { runJob } from "sealrun/test";
export { type FileIdentity, readProgram } from "sealrun";
export type { TlsOptions } from "sealrun/client";

const root = "jobs";
const reference: SourceReference = await pin("jobs/job.mjs", { root });
await verify(reference, { root });

await using runtime = createRuntime({ root });
await using host = await connect({
  command: "sealrun-host",
  args: ["--listen", "grpc+stdio://", "--root", root],
  protocol: "grpc",
});
await using mcp = await connectMcp({ mcpServers: {} });
const { tools } = mcp;
const results = [await runtime.run(reference, { tools }), await host.run(reference, { tools })];

// @ts-expect-error The types are not `any`.
const refusal = await verify({}, { root }).catch((error: unknown) => error);

console.log(
  JSON.stringify({
    outputs: results.map(({ output }) => output),
    digests: results.map(({ attestation }) => attestation.parserInputSha256),
    refusal: refusal instanceof SealrunError && refusal.code,
  }),
);
