import { eventually } from "./cluster.js";
import { isWrite } from "./proxy.js";

/** Kills the operator as every nth write lands, before it sees the reply, until `isDone`. Returns about how many landed. */
export async function killAtEveryWrite(bed, proxy, isDone, nth = 1) {
  let writes = 0;
  for (let done = false; !done;) {
    let isDead = false;
    let spared = 0;
    let refused = Promise.resolve();
    // A write after the fatal one is sent on only if the server has refused that, and is otherwise lost.
    proxy.before = async (request) => {
      if (!isWrite(request) || ++spared < nth) return false;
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
    writes += isDead ? nth : 0;
    await bed.operator.stop();
  }
  return writes;
}
