import { once } from "node:events";
import { PathMap } from "../../exec-server/paths.js";
import { serveExec } from "../../exec-server/server.js";
import { Target } from "../../target/target.js";
import { Exit } from "../exit.js";
import { interruption } from "../running/console-run.js";

export default async function (flags: { target: string }): Promise<number> {
  await using target = await Target.connect(flags.target);
  const paths = new PathMap(process.cwd(), target.facts.directory);
  const stop = AbortSignal.any([target.loss, interruption()]);
  await Promise.race([
    serveExec(target, paths, process.stdin, process.stdout),
    once(stop, "abort"),
  ]);
  target.loss.throwIfAborted();
  return Exit.completed;
}
