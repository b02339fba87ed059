import { eventually } from "./cluster.js";
import { isWrite } from "./proxy.js";

/** Kills the operator as each of its writes lands, before it sees the reply, until `isDone`. Returns how often. */
export async function killAtEveryWrite(bed, proxy, isDone) {
  let kills = 0;
  for (let done = false; !done;) {
    let isDead = false;
    let refused = Promise.resolve();
    // One write lands in each life. The next is sent on only if the server has refused it, and is otherwise lost.
    proxy.before = async (request) => {
      if (!isWrite(request)) return false;
      const earlier = refused;
      refused = new Promise((resolve) => (request.onRefused = resolve));
      await earlier;
      return false;
    };
    proxy.after = async (request, _, statusCode) => {
      if (!request.onRefused || statusCode >= 400) return request.onRefused?.();
      await bed.operator.stop();
      isDead = true;
    };
    bed.operator = bed.cluster.spawnOperator([], proxy.kubeconfig);
    await eventually(async () => isDead || (done = await isDone()));
    kills += Number(isDead);
    await bed.operator.stop();
  }
  return kills;
}
