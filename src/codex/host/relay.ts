// The exec-server as a launched Codex starts it: a pipe to the launcher, which holds the connection.
import { connect } from "node:net";

const launcher = connect(process.argv[2] ?? "").on("close", () => process.stdin.destroy());
process.stdin.pipe(launcher).pipe(process.stdout);
