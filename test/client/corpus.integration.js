import { assertConforms, CASES } from "../support/corpus.js";
import { STDIO_TRANSPORTS, useRemote } from "../support/hosts.js";
import { useScratch } from "../support/scratch.js";

/** Framed JSON cannot mark an MCP result, and Codex's dialect of it has no signatures. */
const needsGrpc = ({ tools = [] }) => tools.some((tool) => tool.mcpResult || tool.signature);

for (const transport of STDIO_TRANSPORTS) {
  describe(`Codex's corpus over ${transport.name}`, () => {
    const host = useRemote(transport, useScratch());

    for (const testCase of CASES) {
      if (transport.protocol === "framed" && needsGrpc(testCase)) continue;
      it(testCase.name, async () => {
        const session = host.remote.openSession("raw");
        await assertConforms(session, testCase).finally(() => session.close());
      });
    }
  });
}
