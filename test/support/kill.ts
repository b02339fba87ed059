import { eventually } from "./cluster.js";
import { isWrite } from "./proxy.js";

/** Kills the operator as each of its writes lands, before it sees the reply, until `isDone`. Returns how often. */
export async function killAtEveryWrite(bed, proxy, isDone) {
  let kills = 0;
  for (let done = false; !done;) {
    let isDead = false;
    let hasWritten = false;
    // One write per life: those sent alongside it are lost.
    proxy.before = async (request) => isWrite(request) && (hasWritten || !(hasWritten = true));
    proxy.after = async (request) => isWrite(request) && (await bed.operator.stop(), (isDead = true));
    bed.operator = bed.cluster.spawnOperator([], proxy.kubeconfig);
    await eventually(async () => isDead || (done = await isDone()));
    kills += Number(isDead);
    await bed.operator.stop();
  }
  return kills;
}
