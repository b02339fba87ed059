import { setTimeout as sleep } from "node:timers/promises";
import type { KubeClient } from "../../kube/client.js";
import { ApiError, ConnectionError } from "../../kube/errors.js";
import type { Progress } from "./progress.js";

/** Most waits end within half a minute, and there each moment counts. */
const intervalMs = (round: number): number => (round < 150 ? 200 : 1000);
const SERVER = "the API server";

const isPassing = (error: unknown): error is Error =>
  error instanceof ConnectionError || (error instanceof ApiError && (error.code >= 500 || error.code === 429));

/** Asks until the answer is not false, or the client's time is up. It outlasts a restart of the API server. */
export async function poll<T>(client: KubeClient, progress: Progress, ask: () => Promise<T | false>): Promise<T> {
  let wasAway = false;
  for (let round = 1; ; round++) {
    try {
      const answer = await ask();
      if (wasAway) progress.say(SERVER, "answers again");
      if (answer !== false) return answer;
    } catch (error) {
      if (!isPassing(error) || client.signal?.aborted) throw error;
      progress.waiting(SERVER, error.message);
      wasAway = true;
    }
    await sleep(intervalMs(round), undefined, { signal: client.signal });
  }
}
