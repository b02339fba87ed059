import type { Survivor } from "../apply/write/delete.js";
import { displayName } from "../manifest/object.js";
import { messageOf } from "../util/errors.js";
import { listSome, truncate } from "../util/text.js";
import type { ReconcileContext } from "./context.js";
import { failure, type Outcome } from "./result.js";
import { ClusterReader } from "./rollout/cluster-reader.js";

const MOST_NAMED = 30;
const MOST_CAUSES = 3;

/** Names the objects, and then the causes. A cause is masked before it is cut, or half of a secret would show. */
export function describeSurvivors(survivors: readonly Survivor[], redact: (text: string) => string): string {
  const names = redact(
    listSome(
      survivors.map(({ entry }) => displayName(entry)),
      MOST_NAMED,
    ),
  );
  const causes = survivors.flatMap(({ error }) => (error === undefined ? [] : truncate(redact(messageOf(error)), 300)));
  return [names, ...[...new Set(causes)].slice(0, MOST_CAUSES)].join("; ");
}

/** The outcome of a prune or a deletion that has left objects. */
export function outcomeOfSurvivors(
  survivors: readonly Survivor[],
  reason: "Pruning" | "Deleting",
  redact: (text: string) => string,
  verb: "delete" | "orphan" = "delete",
): Outcome {
  const failed = survivors.filter(({ error }) => error !== undefined);
  if (failed.length === 0) {
    const message = `waiting for the deletion of ${describeSurvivors(survivors, redact)}`;
    return { state: "progressing", reason, message };
  }
  const outcome = failure(failed[0]?.error, "OldComponentsDeletionError", redact);
  const names = redact(listSome(failed.map(({ entry }) => displayName(entry))));
  outcome.error.message = `cannot ${verb} ${names}: ${outcome.error.message}`;
  return outcome;
}

/** A refusal may quote what is installed. If nothing was rendered since the start, its secrets are looked up first. */
export async function redactorAfterRestart(context: ReconcileContext): Promise<(text: string) => string> {
  const { client, store, cache, sources } = context;
  // Either may fail, since the inputs of a deleted Provider are often gone.
  await Promise.allSettled([cache.renderer.inputs(store.provider, sources), cache.kept.load(client, store.provider)]);
  const { current } = store.provider.status?.rollout ?? {};
  if (current) await Promise.allSettled([new ClusterReader(context).renderKept(store.provider, current)]);
  return cache.redactor();
}
