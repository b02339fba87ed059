// How often the operator asks a remote source for the releases in a range.
import { jest } from "@jest/globals";
import { RangeListings } from "../../src/controller/listings.js";
import { followRange } from "../../src/engine/load/follow-range.js";
import { metadataYaml, sampleProvider } from "../support/cluster.js";
import { objectsReader } from "../../src/source/config-reader.js";
import { answer, loopbackCertificate, serve } from "../support/servers.js";

const PATH = "/api/v3/repos/o/r/releases";
const HOUR_MS = 3_600_000;

afterEach(() => jest.useRealTimers());

test("a repository is asked once an hour for all its Providers, and one that is down changes nothing", async () => {
  const { url, routes, requests } = await serve();
  const publish = (...versions) => {
    routes[PATH] = versions.map((tag_name) => ({ tag_name }));
    for (const version of versions) routes[`/o/r/releases/download/${version}/metadata.yaml`] = metadataYaml();
  };
  const asked = () => requests.filter((request) => request.url.startsWith(PATH)).length;
  const { cert: ca } = await loopbackCertificate();
  const providers = ["a", "b"].map((name) => ({
    ...sampleProvider(name, { version: "~1.0", fetchConfig: { url: `${url}/o/r/releases/latest/${name}.yaml` } }),
    status: { installedVersion: "v1.0.0", observedGeneration: 1 },
  }));
  const newInputs = () => ({ reader: objectsReader([]), references: { variables: new Map(), ca }, clusterctl: {} });
  let inputs = newInputs();
  let wake;
  jest.useFakeTimers({ doNotFake: ["setImmediate", "nextTick", "queueMicrotask"] });
  const listings = new RangeListings(() => wake?.(), String);
  const reconcileAll = async () => {
    for (const provider of providers)
      provider.status = await followRange(
        {
          ...{ store: { provider }, providers: { all: () => providers.map((one) => ({ ...one })) } },
          cache: { renderer: { inputs: async () => inputs } },
          listVersions: (...question) => listings.get(...question),
        },
        provider.status,
      );
  };
  async function look() {
    const listed = new Promise((resolve) => (wake = resolve));
    await reconcileAll();
    await listed;
    await reconcileAll();
    await reconcileAll();
    return [asked(), ...providers.map(({ status }) => status.resolvedVersion)];
  }

  publish("v1.0.0", "v1.0.1", "v1.1.0");
  expect(await look()).toEqual([1, "v1.0.1", "v1.0.1"]);
  publish("v1.0.2");
  inputs = newInputs();
  expect(await look()).toEqual([1, "v1.0.1", "v1.0.1"]);
  jest.advanceTimersByTime(HOUR_MS);
  expect(await look()).toEqual([2, "v1.0.2", "v1.0.2"]);

  routes[PATH] = answer(404);
  jest.advanceTimersByTime(HOUR_MS);
  expect(await look()).toEqual([3, "v1.0.2", "v1.0.2"]);
  expect(providers[0].status.range.incomplete).toContain("404");
  listings.stop();
});
