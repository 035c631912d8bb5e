// Codex's requests for approval, as questions for the operator.
import * as v from "valibot";

/** Resolves to true only if the operator says yes. */
export type Approve = (question: string, details: Record<string, unknown>) => Promise<boolean>;

const Fields = v.fallback(v.record(v.string(), v.unknown()), {});
const FileChange = v.object({
  item: v.object({ type: v.literal("fileChange"), id: v.string(), changes: v.unknown() }),
});

export class Approvals {
  readonly #approve: Approve;
  /** For the requests that can lead out of the sandbox. */
  readonly #approveLeaving: Approve;
  /** A request to change files names only the item that was announced before it. */
  readonly #changes = new Map<unknown, unknown>();

  constructor(approve: Approve, approveLeaving = approve) {
    this.#approve = approve;
    this.#approveLeaving = approveLeaving;
  }

  notified(method: string, params: unknown): void {
    if (!v.is(FileChange, params)) return;
    if (method === "item/started") this.#changes.set(params.item.id, params.item.changes);
    else this.#changes.delete(params.item.id);
  }

  async asked(method: string, params: unknown): Promise<object | undefined> {
    const fields = v.parse(Fields, params);
    const pick = (...names: string[]) =>
      Object.fromEntries(names.map((name) => [name, fields[name]]));
    const decide = async (approve: Approve, ...question: Parameters<Approve>) =>
      (await approve(...question)) ? "accept" : "decline";
    switch (method) {
      case "item/commandExecution/requestApproval": {
        const details = pick(
          "command",
          "cwd",
          "reason",
          "additionalPermissions",
          "networkApprovalContext",
        );
        // Once a command is approved, Codex may retry it outside the sandbox and not ask again.
        return { decision: await decide(this.#approveLeaving, "run a command", details) };
      }
      case "item/fileChange/requestApproval": {
        const details = {
          changes: this.#changes.get(fields.itemId),
          ...pick("reason", "grantRoot"),
        };
        return { decision: await decide(this.#approveLeaving, "change files", details) };
      }
      case "item/permissions/requestApproval": {
        const isGranted = await this.#approveLeaving(
          "widen the sandbox",
          pick("permissions", "reason"),
        );
        return { permissions: isGranted ? fields.permissions : {}, scope: "turn" };
      }
      case "mcpServer/elicitation/request":
        return {
          action: await decide(
            this.#approve,
            "go on with an MCP server",
            pick("serverName", "message"),
          ),
          content: {},
          _meta: null,
        };
      default:
        return undefined;
    }
  }
}
