import type { KubeClient } from "../../kube/client.js";
import { InputError } from "../../util/errors.js";
import { printable } from "../output/terminal.js";

/** Tells standard error how each subject is getting on, whenever that changes. */
export class Progress {
  /** When the time is up. */
  deadline = Infinity;
  private readonly said = new Map<string, string>();
  private readonly pending = new Set<string>();

  waiting(subject: string, text: string): void {
    this.say(subject, text);
    this.pending.add(subject);
  }

  say(subject: string, text: string): void {
    if (this.said.get(subject) !== text) process.stderr.write(`${printable(`${subject}: ${text}`)}\n`);
    this.said.set(subject, text);
    this.pending.delete(subject);
  }

  /** Runs `action` with a client whose requests end when the time is up. The error then says what was still awaited. */
  async within<T>(
    timeoutMs: number,
    client: KubeClient,
    action: (client: KubeClient) => Promise<T>,
    setting = "--timeout",
  ): Promise<T> {
    const outer = this.deadline;
    this.deadline = Math.min(outer, Date.now() + timeoutMs);
    const bounded = client.within(timeoutMs);
    try {
      return await action(bounded);
    } catch (error) {
      if (!bounded.signal?.aborted || client.signal?.aborted) throw error;
      const awaited = [...this.pending].map((subject) => `\n  ${printable(`${subject}: ${this.said.get(subject)}`)}`);
      throw new InputError(`gave up after ${timeoutMs / 1000} s; ${setting} allows more${awaited.join("")}`);
    } finally {
      this.deadline = outer;
    }
  }
}
