import type { Survivor } from "../apply/write/delete.js";
import { displayName } from "../manifest/object.js";
import { messageOf } from "../util/errors.js";
import { listSome, truncate } from "../util/text.js";
import { failure, type Outcome } from "./result.js";

export function describeSurvivor({ entry, error }: Survivor): string {
  return displayName(entry) + (error === undefined ? "" : ` (${truncate(messageOf(error), 300)})`);
}

/** The outcome of a prune or a deletion that has left objects. */
export function outcomeOfSurvivors(
  survivors: readonly Survivor[],
  reason: "Pruning" | "Deleting",
  redact: (text: string) => string,
): Outcome {
  const failed = survivors.filter(({ error }) => error !== undefined);
  if (failed.length === 0) {
    const message = redact(`waiting for the deletion of ${listSome(survivors.map(describeSurvivor))}`);
    return { state: "progressing", reason, message };
  }
  const outcome = failure(failed[0]?.error, "OldComponentsDeletionError", redact);
  const names = redact(listSome(failed.map(({ entry }) => displayName(entry))));
  outcome.error.message = `cannot delete ${names}: ${outcome.error.message}`;
  return outcome;
}
