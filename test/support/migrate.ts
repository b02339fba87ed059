import { EXECUTABLE } from "../../scripts/testbed/operator.js";
import { Daemon } from "../../scripts/testbed/process.js";
import { resourcePath } from "../../src/kube/discovery.js";
import { namespaceOf, refOf } from "../../src/manifest/object.js";
import { eventually } from "./cluster.js";
import { WRITES_PER_KILL } from "./needs.js";
import { isWrite, startProxy } from "./proxy.js";

/** Creates the objects as clusterctl and upstream do: by Update, which also owns every default. */
export async function createAs(fieldManager, { client }, objects) {
  for (const body of objects) {
    const path = resourcePath(await eventually(() => client.resource(refOf(body))), namespaceOf(body));
    await client.transport.request({ method: "POST", path, query: { fieldManager }, body });
  }
}

/** The seven Provider CRDs go through the same steps, so one stands for all. So does one of the operator's roles. */
function idOf({ method, url, headers, body }) {
  const [, group] =
    /(customresourcedefinitions)\/\w+\.operator\.cluster/.exec(url) ?? /(rbac).*\/provider-op/.exec(url) ?? [];
  return group ? `${group} ${headers["content-type"]}` : `${method} ${url} ${body}`;
}

/** Runs a command again and again, and kills it as writes land that it has not made before. Returns all its writes. */
export async function killAtEveryNewWrite({ plane }, args) {
  const proxy = await startProxy(plane);
  const made = new Map();
  const note = (request) => made.set(idOf(request), `${request.method} ${request.url.split("?")[0]}`);
  try {
    for (;;) {
      let fatal;
      let spared = 0;
      proxy.before = async (request) => {
        if (!isWrite(request) || made.has(idOf(request))) return false;
        if (++spared < WRITES_PER_KILL) {
          note(request);
          return false;
        }
        // Those that are sent alongside the fatal one are lost.
        return (fatal ??= request) !== request;
      };
      proxy.after = async (request) => request === fatal && run.stop("SIGKILL");
      const run = new Daemon(process.execPath, [EXECUTABLE, ...args], { KUBECONFIG: proxy.kubeconfig });
      const code = await run.exited;
      if (!fatal && code === 0) return [...made.values()];
      if (!fatal || made.size > 100) throw new Error(`after ${[...made.values()].join("\n")}:\n${run.output}`);
      note(fatal);
    }
  } finally {
    proxy.close();
  }
}
