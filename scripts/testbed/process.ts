import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { createServer, type AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

const running = new Set<ChildProcess>();
process.on("exit", () => running.forEach((child) => child.kill("SIGKILL")));

/** The control plane's programs collect garbage less often, since CPU is what limits the tests. */
export const GO_SETTINGS = { GOGC: "500", GOMEMLIMIT: "1GiB" };

/** A server that this process started, and that does not outlive it. */
export class Daemon {
  readonly child: ChildProcess;
  /** Resolves to the exit code, or null after a signal. */
  readonly exited: Promise<number | null>;
  output = "";

  constructor(command: string, args: readonly string[], env: NodeJS.ProcessEnv = {}) {
    this.child = spawn(command, args, { env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "pipe"] });
    running.add(this.child);
    for (const stream of [this.child.stdout, this.child.stderr]) {
      stream?.setEncoding("utf8").on("data", (text: string) => (this.output += text));
    }
    this.exited = once(this.child, "close").then(([code]) => {
      running.delete(this.child);
      return code as number | null;
    });
  }

  async stop(signal: NodeJS.Signals = "SIGKILL"): Promise<number | null> {
    this.child.kill(signal);
    return this.exited;
  }
}

/** Distinct loopback ports that were free a moment ago. */
export async function freePorts(amount: number): Promise<number[]> {
  const servers = Array.from({ length: amount }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

/** How many assertions the running test has made. Outside jest there are none. */
function assertionCalls(): number {
  return (
    (globalThis as { expect?: { getState: () => { assertionCalls: number } } }).expect?.getState().assertionCalls ?? 0
  );
}

/**
 * Repeats `check` until it returns a value other than false, or passes an assertion. An `undefined` or `null` alone is
 * no success, since that is what a read of something absent gives. At the deadline, throws the last error.
 */
export async function eventually<T>(
  check: () => T | Promise<T>,
  { timeoutMs = 60_000, intervalMs = 50 } = {},
): Promise<T> {
  const began = Date.now();
  for (;;) {
    try {
      const before = assertionCalls();
      const result = await check();
      const isNothing = (result === undefined || result === null) && assertionCalls() === before;
      if (result === false || isNothing)
        throw new Error(`still ${String(result)} after ${timeoutMs} ms: ${check.toString()}`);
      return result;
    } catch (error) {
      if (Date.now() - began > timeoutMs) throw error;
    }
    // A long wait is polled less often, so that it leaves the machine to what is waited for.
    await sleep(Math.max(intervalMs, Math.min(250, (Date.now() - began - 500) / 10)));
  }
}
