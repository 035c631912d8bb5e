// A stdio server that cannot outlive this process. The SDK's own transport signals only its direct
// child, which is often a wrapper such as npx, and does nothing if this process is killed.
import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { statSync } from "node:fs";
import {
  type JSONRPCMessage,
  serializeMessage,
  type Transport,
} from "@modelcontextprotocol/client";
import { getDefaultEnvironment } from "@modelcontextprotocol/client/stdio";
import { messageOf } from "../../contract/errors.js";
import { LineBuffer } from "../../plumbing/lines.js";
import { spawn } from "../../plumbing/spawn.js";
import type { StdioServer } from "../config/server-entry.js";
import type { Warn } from "../warning.js";
import { MAX_MESSAGE_BYTES, MessageReader } from "./message-reader.js";

const GRACE_SECONDS = 1;
const NEWLINE = 0x0a;
/**
 * Ends the process group $1 when its own stdin closes, which the kernel does if we die. BusyBox's
 * `kill` takes no `--`, and dash's needs one after `-s`, so the signal is given as `-NAME`.
 */
const REAPER = `read -r _; kill -TERM "-$1" && sleep ${GRACE_SECONDS} && kill -KILL "-$1"`;

export class StdioTransport implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** Why the server is gone, once it is. */
  ending: string | undefined;
  readonly #server: StdioServer;
  readonly #buffer = new LineBuffer(MAX_MESSAGE_BYTES);
  readonly #unfinished = () => this.#buffer.unfinished();
  readonly #reader: MessageReader;
  #child: ChildProcess | undefined;
  #reaper: ChildProcess | undefined;
  #exited: Promise<unknown> | undefined;

  constructor(server: StdioServer, warn: Warn) {
    this.#server = server;
    this.#reader = new MessageReader(warn);
    this.#reader.onLateReply = (reply) => this.onmessage?.(reply);
  }

  async start(): Promise<void> {
    const { command, args, env, cwd } = this.#server;
    // Node would blame the command.
    if (cwd !== undefined && !statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) {
      throw new Error(`its "cwd", ${cwd}, is not a directory`);
    }
    const child = spawn(command, args, {
      cwd,
      env: { ...getDefaultEnvironment(), ...env },
      stdio: ["pipe", "pipe", "inherit"],
      detached: true,
    });
    if (child.pid === undefined) throw (await once(child, "error"))[0];
    [this.#child, this.#exited] = [child, once(child, "exit")];
    child.on("exit", (status, signal) => {
      this.ending ??= signal ? `it was ended by ${signal}` : `it exited with status ${status}`;
      this.#reaper?.stdin?.destroy();
      // Something that left the group may still hold the pipe.
      setTimeout(() => child.stdout.destroy(), GRACE_SECONDS * 1000).unref();
    });
    child.on("close", () => this.onclose?.());
    child.stdin.on("error", () => void this.close());
    child.stdout.on("data", (chunk: Buffer) => this.#receive(chunk));
    child.stdout.on("end", () => void this.close());
    await this.#startReaper(child.pid);
  }

  async #startReaper(group: number): Promise<void> {
    try {
      this.#reaper = spawn("/bin/sh", ["-c", REAPER, "sealrun-mcp-reaper", `${group}`], {
        env: { PATH: "/usr/bin:/bin" },
        stdio: ["pipe", "ignore", "ignore"],
        detached: true,
      });
      this.#reaper.unref();
      await once(this.#reaper, "spawn");
    } catch (error) {
      // Nothing else would end the server if this process died.
      this.ending ??= messageOf(error);
      process.kill(-group, "SIGKILL");
      throw error;
    }
  }

  #receive(chunk: Buffer): void {
    let lines: string[];
    try {
      lines = this.#buffer.push(chunk);
    } catch {
      this.ending ??= `it sent a message of over ${MAX_MESSAGE_BYTES} bytes`;
      this.#child?.stdout?.destroy();
      return void this.close();
    }
    for (const line of lines) {
      try {
        for (const message of this.#reader.read(line)) this.onmessage?.(message);
      } catch (error) {
        this.onerror?.(new Error(messageOf(error)));
      }
    }
    if (chunk.at(-1) !== NEWLINE) this.#reader.noteUnfinished(this.#unfinished);
  }

  send(message: JSONRPCMessage): Promise<void> {
    this.#reader.noteSent(message);
    // A failed write closes the transport, which fails every open request.
    return new Promise((done) =>
      this.#child?.stdin?.write(serializeMessage(message), () => done()),
    );
  }

  async close(): Promise<void> {
    this.#child?.stdin?.end();
    using _impatience = setTimeout(() => this.#reaper?.stdin?.destroy(), GRACE_SECONDS * 1000);
    await this.#exited;
    this.#child?.stdout?.destroy();
  }
}
