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
  /** A request to change files names only the item that was announced before it. */
  readonly #changes = new Map<unknown, unknown>();

  constructor(approve: Approve) {
    this.#approve = approve;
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
    const decide = async (...question: Parameters<Approve>) =>
      (await this.#approve(...question)) ? "accept" : "decline";
    switch (method) {
      case "item/commandExecution/requestApproval": {
        const details = pick(
          "command",
          "cwd",
          "reason",
          "additionalPermissions",
          "networkApprovalContext",
        );
        return { decision: await decide("run a command", details) };
      }
      case "item/fileChange/requestApproval": {
        const details = {
          changes: this.#changes.get(fields.itemId),
          ...pick("reason", "grantRoot"),
        };
        return { decision: await decide("change files", details) };
      }
      case "item/permissions/requestApproval": {
        const isGranted = await this.#approve("widen the sandbox", pick("permissions", "reason"));
        return { permissions: isGranted ? fields.permissions : {}, scope: "turn" };
      }
      case "mcpServer/elicitation/request":
        return {
          action: await decide("go on with an MCP server", pick("serverName", "message")),
          content: {},
          _meta: null,
        };
      default:
        return undefined;
    }
  }
}
