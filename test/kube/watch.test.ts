// Replies that no healthy API server gives, but that a proxy in front of one may.
import { once } from "node:events";
import { join } from "node:path";
import { KubeClient } from "../../src/kube/client.js";
import { Connection } from "../../src/kube/connection.js";
import { Transport } from "../../src/kube/transport.js";
import { keepWatching } from "../../src/kube/watch.js";
import { folderWith } from "../support/cli.js";
import { answer, serve } from "../support/servers.js";

const event = (fields) => `{"type": "ADDED", "object": {"metadata": {"resourceVersion": "2"}, ${fields}}}\n`;

/** The first thing that a watch reports, be it an object or an error, when the server answers with `route`. */
async function firstReport(route, timeoutMs = 60_000) {
  const resources = [{ kind: "Secret", name: "secrets", namespaced: true }];
  const { url } = await serve(
    { "/api/v1": { kind: "APIResourceList", resources }, "/api/v1/secrets": route },
    { tls: false },
  );
  const config = JSON.stringify({
    contexts: [{ name: "x", context: { cluster: "c" } }],
    clusters: [{ name: "c", cluster: { server: url } }],
  });
  const connection = new Connection({ kubeconfig: join(folderWith({ config }), "config"), context: "x" });
  const stop = new AbortController();
  const client = new KubeClient(new Transport(connection)).until(stop.signal);
  try {
    return await new Promise((report) => {
      const options = { timeoutMs, onError: (_, error) => report(error) };
      void keepWatching(client, { apiVersion: "v1", kind: "Secret" }, options, {
        sync: async () => "1",
        onEvent: report,
      });
    });
  } finally {
    stop.abort();
    connection.close();
  }
}

test("a watch that gets no reply at all is given up", async () => {
  let closed;
  const error = await firstReport((response) => (closed = once(response, "close")), 500);
  expect(error.message).toBe("the watch has gone silent");
  await closed;
});

test("an event that is cut short is an error, and is not skipped", async () =>
  expect(await firstReport((response) => response.write(`{"type": "DEL\n${event('"a": 1')}`))).toBeInstanceOf(Error));

test("a refused watch is reported in the server's words", async () => {
  const refusal = answer(403, {}, JSON.stringify({ kind: "Status", message: "secrets is forbidden" }));
  expect((await firstReport(refusal)).message).toBe("secrets is forbidden");
});

test("a 64-bit integer arrives unchanged", async () =>
  expect((await firstReport((response) => response.write(event('"a": 9223372036854775807')))).a).toBe(2n ** 63n - 1n));
