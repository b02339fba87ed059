import type { Plan } from "../../apply/change.js";
import { describeDrift, diffLines } from "../../apply/describe.js";
import type { RolloutResult } from "../../apply/rollout/roll-out.js";
import type { Mask } from "../../diff/mask.js";
import { keyOf } from "../../manifest/object.js";
import { formatPath } from "../../manifest/path.js";
import { shortHash } from "../../util/hash.js";
import { listSome } from "../../util/text.js";
import type { ReconcileContext } from "../context.js";
import type { Result, WriteNote } from "../result.js";
import { LINES_PER_OBJECT, noteOfWrite } from "../status/last-change.js";

/** Describes the writes, and tells the backoff which of them were repairs. */
export function noteWrites({ cache }: ReconcileContext, { written }: RolloutResult, mask: Mask): WriteNote[] {
  for (const { change } of written) {
    const fields = shortHash(change.fields.map(({ path }) => formatPath(path)).join());
    if (change.driftedBy) cache.driftBackoff.noteRepair(keyOf(change.entry), fields, describeDrift(change));
    else cache.driftBackoff.forget(keyOf(change.entry));
  }
  return written.map((write) => noteOfWrite(write, mask));
}

/** What is left in place, and what a rival keeps changing back. Call it after the repairs are noted. */
export function reportDrift({ cache }: ReconcileContext, { tolerated }: Plan, mask: Mask): Partial<Result> {
  const contested = cache.driftBackoff.contested();
  const descriptions = new Map([
    ...[...contested].map(([key, { description }]) => [key, description] as const),
    ...tolerated.map((change) => [keyOf(change.entry), describeDrift(change)] as const),
  ]);
  if (descriptions.size === 0) return { drift: null };
  const why = contested.size > 0 ? "; it keeps changing back, so repairs are slowed" : "";
  const message = mask.redact(listSome([...descriptions.values()])) + why;
  const lines = tolerated.flatMap((change) => diffLines(change, { mask, maxLines: LINES_PER_OBJECT })).map(mask.redact);
  if (contested.size === 0) return { drift: { reason: "DriftReported", message, lines } };
  const recheckMs = Math.min(...[...contested.values()].map((one) => one.recheckMs)) + 5;
  return { drift: { reason: "Contested", message, lines }, recheckMs };
}
