// A real terminal: a tmux server of its own, with one window.
import { execFileSync } from "node:child_process";
import { until } from "../processes.js";

let opened = 0;

export function openTerminal(operator, argv) {
  // `kill-server` returns before its server has gone, so no socket is used twice.
  const server = ["-S", operator.path(`tmux-${++opened}`), "-f", "/dev/null"];
  const tmux = (...args) =>
    execFileSync("tmux", [...server, ...args], { ...operator.options, encoding: "utf8" });
  // The shell outlives the command, so that its last screen and its status can be read.
  const wrapper = ["sh", "-c", 'trap : INT; "$@"; echo "exit status $?."; read -r _', "sh"];
  tmux("new-session", "-d", "-x", "160", "-y", "50", ...wrapper, ...argv);
  const screen = () => tmux("capture-pane", "-p", "-J", "-S", "-");

  return {
    type: (text) => tmux("send-keys", "-l", text),
    press: (key) => tmux("send-keys", key),
    async shows(pattern) {
      try {
        return await until(() => pattern.exec(screen()), 30_000);
      } catch (cause) {
        throw new Error(`The terminal does not show ${pattern}:\n${screen().trim()}`, { cause });
      }
    },
    [Symbol.dispose]: () => tmux("kill-server"),
  };
}
