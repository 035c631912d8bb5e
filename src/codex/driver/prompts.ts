// Codex's requests for permission, as prompts for the operator.
import * as v from "valibot";

/** Resolves to true only if the operator says yes. */
export type Prompt = (question: string, details: Record<string, unknown>) => Promise<boolean>;

/** What the operator is shown of each request. */
const COMMAND_DETAILS = [
  "command",
  "cwd",
  "reason",
  "additionalPermissions",
  "networkApprovalContext",
];
const PATCH_DETAILS = ["changes", "reason", "grantRoot"];
const MCP_DETAILS = ["serverName", "message"];

const Fields = v.fallback(v.record(v.string(), v.unknown()), () => ({}));
const FileChange = v.object({
  item: v.object({ type: v.literal("fileChange"), id: v.string(), changes: v.unknown() }),
});

export class Prompts {
  readonly #prompt: Prompt;
  /** For the requests that can lead out of the sandbox. */
  readonly #promptLeaving: Prompt;
  /** A request to change files names only the item that was announced before it. */
  readonly #changes = new Map<unknown, unknown>();

  constructor(prompt: Prompt, promptLeaving = prompt) {
    this.#prompt = prompt;
    this.#promptLeaving = promptLeaving;
  }

  notified(method: string, params: unknown): void {
    if (!v.is(FileChange, params)) return;
    if (method === "item/started") this.#changes.set(params.item.id, params.item.changes);
    else this.#changes.delete(params.item.id);
  }

  async asked(method: string, params: unknown): Promise<object | undefined> {
    const fields = v.parse(Fields, params);
    const ask = (prompt: Prompt, question: string, names: string[]) =>
      prompt(question, Object.fromEntries(names.map((name) => [name, fields[name]])));
    const decide = async (...asked: Parameters<typeof ask>) =>
      (await ask(...asked)) ? "accept" : "decline";
    const leave = this.#promptLeaving;
    switch (method) {
      case "item/commandExecution/requestApproval":
        // Once a command is approved, Codex may retry it outside the sandbox and not ask again.
        return { decision: await decide(leave, "run a command", COMMAND_DETAILS) };
      case "item/fileChange/requestApproval":
        fields.changes = this.#changes.get(fields.itemId);
        return { decision: await decide(leave, "change files", PATCH_DETAILS) };
      case "item/permissions/requestApproval": {
        const isGranted = await ask(leave, "widen the sandbox", ["permissions", "reason"]);
        return { permissions: isGranted ? fields.permissions : {}, scope: "turn" };
      }
      case "mcpServer/elicitation/request": {
        const action = await decide(this.#prompt, "go on with an MCP server", MCP_DETAILS);
        return { action, content: {}, _meta: null };
      }
      default:
        return undefined;
    }
  }
}
