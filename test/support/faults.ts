import { sleep } from "./cluster.js";
import { isWatch, isWrite } from "./proxy.js";

const status = (code, message) => JSON.stringify({ kind: "Status", code, message });

/** A create that lands after its object was pruned or deleted leaks it, and Kubernetes offers no way to prevent that. */
const isCreate = ({ method, body }) => method === "POST" || body.includes('"resourceVersion":"1"');

/**
 * Makes a proxy fail a share of the requests, each in a way that `random` picks. `kill` must end the operator, and
 * start another. Returns the count of each fault, and a function that stops the faults.
 */
export function injectFaults(proxy, { random, share, kill }) {
  const counts = {};
  const lateWrites = [];
  const afterLanding = new WeakMap();

  /** Each resolves to true when the request must not go on to the server. */
  const anyRequest = {
    // A webhook may quote what it refuses, so each refusal here holds the body, plain and encoded.
    refusal: ({ body }, response) =>
      response.writeHead(500).end(status(500, `cannot handle ${body} or ${body.toString("base64")}`)),
    throttling: (_, response) => response.writeHead(429, { "retry-after": "0" }).end(status(429, "too many requests")),
    gateway: (_, response) => response.writeHead(random.pick([404, 404, 502, 503, 504])).end("default backend"),
    reset: (_, response) => response.destroy(),
    delay: () => sleep(random() * 500, false),
    "lost reply": (request) => void afterLanding.set(request, (response) => response.destroy()),
    "cut watch": () => {
      const expired = `{"type": "ERROR", "object": ${status(410, "too old resource version")}}\n`;
      const cut = random.pick([
        (response) => response.destroy(),
        (response) => response.end(),
        (response) => response.end('{"type": "MODIFIED", "obj'),
        (response) => response.end(expired),
        () => undefined,
      ]);
      proxy.seizeWatches(cut, () => random() < 0.2);
    },
  };
  const writeOnly = {
    conflict: (_, response) => response.writeHead(409).end(status(409, "the object has been modified")),
    "late write": (request, response) => {
      if (!isCreate(request)) lateWrites.push(sleep(random() * 4000).then(() => proxy.deliver(request)));
      return response.destroy();
    },
    kill: (request) => void afterLanding.set(request, kill),
  };

  proxy.before = async (request, response) => {
    // Writes are few, and they are where harm is done.
    if (random() >= (isWrite(request) ? 3 * share : isWatch(request) ? share / 2 : share)) return false;
    const [name, fault] = random.pick(Object.entries({ ...anyRequest, ...(isWrite(request) && writeOnly) }));
    counts[name] = (counts[name] ?? 0) + 1;
    return Boolean(await fault(request, response));
  };
  proxy.after = async (request, response) => afterLanding.get(request)?.(response);

  async function stop() {
    proxy.before = async () => false;
    await Promise.all(lateWrites);
  }
  return { counts, stop };
}
