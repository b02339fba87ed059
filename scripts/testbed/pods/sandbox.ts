import { execFile, spawn, type ChildProcessWithoutNullStreams } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdtempSync, openSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { eventually, GO_SETTINGS } from "../process.js";
import { NAMESPACE_FLAGS, pathOf, PROGRAMS } from "./programs.js";

export const NODE_ADDRESS = "10.200.0.1";

/** For `eventually`: long enough for a busy machine, and rare enough not to make it busier. */
export const PATIENTLY = { timeoutMs: 240_000, intervalMs: 500 };

const INSIDE = NAMESPACE_FLAGS.filter((flag) => flag !== "--pid");
const beside = (name: string): string => fileURLToPath(new URL(name, import.meta.url));

/** Linux namespaces with no link to any network, and a temporary folder. Whatever runs in them ends with them. */
export class Sandbox {
  readonly folder = mkdtempSync(join(tmpdir(), "provider-operator-pods-"));
  /** Made anew, so that no proxy setting or kubeconfig of the user's gets in. */
  private readonly env = {
    ...GO_SETTINGS,
    PATH: [...new Set(PROGRAMS.map((name) => dirname(pathOf(name))))].join(delimiter),
  };
  private readonly keeper: ChildProcessWithoutNullStreams;
  private readonly ended: Promise<unknown>;
  private stopped: string | undefined;

  constructor() {
    const flags = [...NAMESPACE_FLAGS, "--kill-child", "--mount-proc"];
    const env = { PATH: `${this.env.PATH}${delimiter}${process.env.PATH}` };
    this.keeper = spawn("unshare", [...flags, beside("isolate.sh"), NODE_ADDRESS], { env });
    this.ended = once(this.keeper, "close");
  }

  async isolated(): Promise<void> {
    let errors = "";
    this.keeper.stderr.on("data", (text) => (errors += String(text)));
    const isUp = await Promise.race([once(this.keeper.stdout, "data").then(() => true), this.ended.then(() => false)]);
    if (!isUp) throw new Error(`cannot set up the sandbox: ${errors}`);
  }

  /** Writes a file in the folder and returns its path. An object is written as JSON, which is also YAML. */
  write(name: string, content: string | object, mode = 0o600): string {
    const path = join(this.folder, name);
    writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content), { mode });
    return path;
  }

  /** Starts a server inside. It logs to a file in the folder. */
  serve(program: string, args: readonly string[], namespaces = INSIDE): void {
    const log = openSync(join(this.folder, `${basename(program)}.log`), "a");
    spawn("nsenter", this.entering(program, args, namespaces), { env: this.env, stdio: ["ignore", log, log] }).on(
      "exit",
      () => (this.stopped ??= program),
    );
    closeSync(log);
  }

  /** Repeats `check` until it succeeds, but gives up as soon as a server has stopped. */
  async until(check: () => Promise<unknown>): Promise<void> {
    await eventually(() => this.stopped !== undefined || check().then(() => true), PATIENTLY);
    if (this.stopped) throw new Error(`${this.stopped} stopped`);
  }

  async run(program: string, args: readonly string[]): Promise<void> {
    await promisify(execFile)("nsenter", this.entering(program, args), { env: this.env });
  }

  /** Makes a loopback port of the sandbox reachable on the machine's loopback. */
  publish(inside: number, outside: number): void {
    const socket = join(this.folder, `${inside}.sock`);
    this.serve(process.execPath, [beside("relay.js"), socket, String(inside)]);
    // This half uses the machine's network, but is one of the sandbox's processes, so that it ends with them.
    this.serve(process.execPath, [beside("relay.js"), String(outside), socket], []);
  }

  /** The end of each server's log. */
  logs(): string {
    const names = readdirSync(this.folder).filter((name) => name.endsWith(".log"));
    return names.map((name) => `${name}:\n${readFileSync(join(this.folder, name), "utf8").slice(-1000)}`).join("\n");
  }

  async stop(): Promise<void> {
    this.keeper.stdin.end();
    await this.ended;
    rmSync(this.folder, { recursive: true, force: true });
  }

  private entering(program: string, args: readonly string[], namespaces = INSIDE): string[] {
    // unshare itself stays in the machine's PID namespace; only its children are in the new one.
    const pid = `--pid=/proc/${this.keeper.pid}/ns/pid_for_children`;
    return [
      `--target=${this.keeper.pid}`,
      pid,
      ...namespaces,
      program.includes("/") ? program : pathOf(program),
      ...args,
    ];
  }
}
