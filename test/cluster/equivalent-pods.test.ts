import { resourcePath } from "../../src/kube/discovery.js";
import { refOf } from "../../src/manifest/object.js";
import { cli } from "../support/cli.js";
import { deployment, manager, namespace, releaseConfigMap, sampleProvider, useCluster } from "../support/cluster.js";

const bed = useCluster();

const ARGS = ["run", "--leader-elect", "--feature-gates=Zed=True,Pool=false"];
const ENV = [
  { name: "A", value: "released" },
  { name: "B", value: "b" },
];
const appendA = (value) => ({
  target: { kind: "Deployment" },
  patch: [{ op: "add", path: "/spec/template/spec/containers/0/env/-", value: { name: "A", value } }],
});
const settings = (value) => ({
  deployment: { affinity: {}, containers: [{ name: "manager", args: { "--leader-elect": "true" } }] },
  manager: {
    featureGates: { Pool: true },
    additionalArgs: { "--a": "1", "--b": "2" },
  },
  patches: [appendA(value)],
});

/** What upstream makes of that release and those settings, written as it writes: by Update, as `manager`. */
async function installAsUpstream(name) {
  const args = [
    "run",
    "--leader-elect",
    "--feature-gates=Pool=true,Zed=false",
    "--leader-elect=true",
    "--b=2",
    "--a=1",
  ];
  const body = deployment(name, { args, env: [...ENV, { name: "A", value: "patched" }] }, { affinity: {} });
  const labels = { "clusterctl.cluster.x-k8s.io": "", "cluster.x-k8s.io/provider": `infrastructure-${name}` };
  body.metadata = { name, namespace: name, labels };
  const { client } = bed.cluster;
  const path = resourcePath(await client.resource(refOf(body)), name);
  await client.transport.request({ method: "POST", path, query: { fieldManager: "manager" }, body });
}

test("upstream's spelling of flags, gates, variables and empty maps stays until a setting changes", async () => {
  await bed.operator.stop();
  const provider = await bed.create("spelt", settings("patched"), [deployment("spelt", { args: ARGS, env: ENV })]);
  await installAsUpstream("spelt");
  const state = async () => {
    const { metadata, spec } = await bed.get("Deployment", "spelt");
    return { generation: metadata.generation, spec };
  };
  const before = await state();

  await bed.startOperator();
  await bed.until(provider);
  await bed.quiet();
  expect(await state()).toEqual(before);

  // A new process knows the adoption only from the cluster.
  await bed.operator.stop();
  await bed.startOperator();
  await bed.change("spelt", { ...settings("patched"), drift: { mode: "Repair" } });
  await bed.quiet();
  expect(await state()).toEqual(before);

  await bed.change("spelt", settings("changed"));
  const { env, args } = manager(await bed.get("Deployment", "spelt"));
  expect(env.filter(({ name }) => name === "A")).toEqual([{ name: "A", value: "changed" }]);
  expect(args).toContain("--feature-gates=Pool=true,Zed=True");
});

test("a refused diff blames the patch alone, and says where it is read differently from upstream", async () => {
  const [volumeMounts, volumes] = [
    [{ name: "cert", mountPath: "/c" }],
    [{ name: "cert", secret: { secretName: "c" } }],
  ];
  const patch = { spec: { template: { spec: { volumes: [{ name: "cert", emptyDir: {} }] } } } };
  const objects = [
    releaseConfigMap("merged", [deployment("merged", { volumeMounts }, { volumes })]),
    sampleProvider("merged", { patches: [{ target: { kind: "Deployment" }, patch }] }),
  ];
  await bed.put(namespace("merged"));
  const args = ["diff", "-f", "p.yaml", "--kubeconfig", bed.cluster.plane.kubeconfig];
  const { code, stderr } = await cli(args, { files: { "p.yaml": objects } });
  expect(code).toBe(2);
  expect(stderr).toContain("more than 1 volume type (set by patches[0])");
  expect(stderr).not.toContain("set by the release");
  expect(stderr).toMatch(/^note: patches\[0\]: differs from upstream: .*"type: merge"/m);
});
