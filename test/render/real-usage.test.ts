import { readFileSync } from "node:fs";
import { catalogUrl } from "../../src/source/catalog.js";
import { manager } from "../support/cluster.js";
import { describeWith, shared } from "../support/needs.js";
import { onRealReleases, realUsage, renderReal } from "../support/releases.js";

describeWith("shared")("real Provider files", () => {
  const plainRenders = new Map();
  function renderOnce(provider) {
    const key = JSON.stringify(provider);
    if (!plainRenders.has(key)) plainRenders.set(key, renderReal(provider).then(JSON.stringify));
    return plainRenders.get(key).then(JSON.parse);
  }

  /** The file's render, and that of the same Provider with nothing changed. */
  async function renders(number) {
    const objects = realUsage(number);
    const { spec, ...provider } = objects.at(-1);
    const [mine, plain] = await Promise.all([
      renderReal(...objects),
      renderOnce({ ...provider, spec: { version: spec.version } }),
    ]);
    const deployment = (list) => list.find(({ kind }) => kind === "Deployment");
    return { spec, mine, plain, ours: deployment(mine), theirs: deployment(plain) };
  }
  const pod = (deployment) => deployment.spec.template.spec;

  test("01: one more flag, and nothing else", async () => {
    const { mine, plain, theirs } = await renders("01");
    manager(theirs).args.push(String.raw`--additional-sync-machine-labels=rack\.example\.com/.*`);
    expect(mine).toEqual(plain);
  });

  test("02: the container keeps all that it had", async () => {
    const { spec, ours, theirs } = await renders("02");
    const startupProbe = { httpGet: { path: "/healthz", port: "healthz" }, periodSeconds: 5, failureThreshold: 48 };
    expect(pod(ours).containers).toEqual([
      { ...manager(theirs), startupProbe, resources: spec.deployment.containers[0].resources },
    ]);
  });

  test("03: the container is replaced, and the pod kept", async () => {
    const { ours, theirs } = await renders("03");
    expect(Object.keys(manager(ours))).toEqual(["name", "image", "command", "args", "ports", "volumeMounts"]);
    expect(manager(ours).ports.map(({ containerPort }) => containerPort)).toEqual([9443, 9440, 9090]);
    expect({ ...pod(ours), containers: [] }).toEqual({ ...pod(theirs), containers: [] });
  });

  test("04: mirror, proxy and placement", async () => {
    const { spec, ours, theirs } = await renders("04");
    const { containers, ...placement } = spec.deployment;
    expect(pod(ours)).toMatchObject(placement);
    expect(manager(ours)).toMatchObject({ image: containers[0].imageUrl, args: manager(theirs).args });
    expect(manager(ours).env.map(({ name }) => name)).toEqual([
      "POD_NAMESPACE",
      "POD_NAME",
      "POD_UID",
      "HTTPS_PROXY",
      "NO_PROXY",
    ]);
  });

  test("05: gates from variables and from the field", async () => {
    const { ours, theirs } = await renders("05");
    const isGates = (arg) => arg.startsWith("--feature-gates=");
    const gates = (deployment) =>
      manager(deployment)
        .args.filter(isGates)
        .map((arg) =>
          Object.fromEntries(
            arg
              .slice(16)
              .split(",")
              .map((gate) => gate.split("=")),
          ),
        );
    const others = (deployment) => manager(deployment).args.filter((arg) => !isGates(arg));
    expect(gates(ours)).toEqual([
      { ...gates(theirs)[0], ClusterTopology: "true", RuntimeSDK: "true", PriorityQueue: "false" },
    ]);
    expect(Object.keys(gates(ours)[0])).toHaveLength(9);
    expect(others(ours)).toEqual([...others(theirs), "--logging-format=json"]);
    expect(ours.metadata.annotations).toEqual({ "reloader.example.com/watch": "true" });
  });

  test("06: one change across three objects", async () => {
    const { mine, plain } = await renders("06");
    const selectors = (objects) => {
      const [service, { spec }] = ["Service", "Deployment"].map((kind) =>
        objects.find((object) => object.kind === kind),
      );
      return [service.spec.selector, spec.selector.matchLabels, spec.template.metadata.labels];
    };
    expect(selectors(mine)).toEqual(selectors(plain).map((labels) => ({ ...labels, "example.com/webhook": "kcp" })));
    expect(JSON.stringify(mine).match(/"secretName":"kcp-tls"/g)).toHaveLength(2);
  });

  test("07: a second Deployment", async () => {
    const { mine, ours, theirs } = await renders("07");
    expect(ours).toEqual({ ...theirs, spec: { ...theirs.spec, replicas: 2 } });
    expect(manager(mine.at(-1))).toMatchObject({
      image: "mirror.example.com/inventory-sync:v2.0.0",
      args: ["--interval=5m", "--scope=machines"],
    });
  });

  test("08: only the Services have the label", async () => {
    const { mine } = await renders("08");
    expect(
      mine.filter(({ metadata }) => metadata.labels["example.com/team"]).map(({ metadata }) => metadata.name),
    ).toEqual(["capi-webhook-service", "capi-metrics"]);
  });

  test("09: nothing of cert-manager is left", async () => {
    const { mine } = await renders("09");
    expect(JSON.stringify(mine)).not.toContain("cert-manager.io/");
    expect(mine.find(({ kind }) => kind === "Service").metadata.annotations).toHaveProperty([
      "certs.example.com/secret",
    ]);
  });

  test("lint finds only the lost probes of 03, and lists the three files that differ from upstream", async () => {
    const found = [];
    for (const number of ["01", "02", "03", "04", "05", "06", "07", "08", "09"]) {
      const { stdout } = await onRealReleases("lint", realUsage(number), "-o", "json");
      found.push(...JSON.parse(stdout).map(({ code }) => `${number} ${code}`));
    }
    expect(found).toEqual([
      "02 differs-from-upstream",
      "03 list-replaced",
      "07 differs-from-upstream",
      "09 differs-from-upstream",
    ]);
  });

  test("the catalog has every provider that upstream's has", () => {
    const rows = readFileSync(shared("spec", "provider-catalog.tsv"), "utf8")
      .trim()
      .split("\n")
      .slice(1)
      .map((line) => line.split("\t"));
    expect(rows.map(([kind, name]) => catalogUrl(kind, name))).toEqual(rows.map(([, , url]) => url));
  });
});
