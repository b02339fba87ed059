// From clusterctl. test/packaging/migration.test.ts starts from upstream, which needs Helm.
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { manifestLabel } from "../../src/api/kinds.js";
import { renderProvider } from "../../src/index.js";
import { parseManifests } from "../../src/manifest/object.js";
import { printYamlDocuments } from "../../src/manifest/yaml/write.js";
import { folderWith } from "../support/cli.js";
import { crd, deployment, manager, namespace, sampleProvider, secret, useCluster } from "../support/cluster.js";
import { commandsOn } from "../support/commands.js";
import { createAs, killAtEveryNewWrite } from "../support/migrate.js";
import { releaseFiles } from "../support/repository.js";

const bed = useCluster({ operator: false, crds: false });
const { succeeds, fails, writesOf } = commandsOn(bed);
const INVENTORY = "clusterctl.cluster.x-k8s.io";
const releases = {};

const cloud = (name) => [
  secret("login", { "login.yaml": "user: '${USER_NAME}'\npassword: '${PASSWORD}'" }),
  deployment(name, {
    args: ["--gates=Pools=${POOLS:=false},Queue=${QUEUE:=false}", "--region=${REGION:=north}"],
    envFrom: [{ secretRef: { name: "login" } }],
  }),
];
const VARIABLES = { USER_NAME: "alice", PASSWORD: "s3cret #1", POOLS: "true", REGION: "south" };

/** Leaves what `clusterctl init` leaves. */
async function clusterctlInit(name, objects, variables) {
  const provider = sampleProvider(name);
  const label = manifestLabel(provider);
  Object.assign(releases, releaseFiles(label, objects));
  const rendered = renderProvider(provider, { components: printYamlDocuments(objects) }, { variables }).objects;
  const labels = { [INVENTORY]: "", [`${INVENTORY}/core`]: "inventory", "cluster.x-k8s.io/provider": label };
  const record = { apiVersion: `${INVENTORY}/v1alpha3`, kind: "Provider", providerName: name, type: provider.kind };
  const metadata = { name: label, namespace: name, labels };
  await createAs("clusterctl", bed.cluster, [namespace(name), ...rendered, { ...record, metadata, version: "v1.0.0" }]);
}

const migrate = (flags = "") => `migrate --releases ${folderWith(releases)} ${flags}`.trim();
const contentsOf = (folder) =>
  Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), "utf8")]));

/** All that a restart or a lost credential would show in. */
async function running(name) {
  const [{ metadata, spec }, login] = [await bed.get("Deployment", name), await bed.get("Secret", "login", name)];
  return { uid: metadata.uid, spec, login: login?.data };
}

test("a cluster without providers is refused", async () => {
  expect(await fails("migrate")).toContain("the cluster has no provider of clusterctl or cluster-api-operator");
});

test("killed again and again, it recovers the variables and edits, and restarts nothing", async () => {
  const { spec, ...inventory } = crd(INVENTORY, ["v1alpha3"]);
  const names = { kind: "Provider", plural: "providers" };
  await bed.put({ ...inventory, metadata: { name: `providers.${INVENTORY}` }, spec: { ...spec, names } });
  await clusterctlInit("cluster-api", [deployment("cluster-api")]);
  await clusterctlInit("sky", cloud("sky"), VARIABLES);
  await bed.kubectl("-n sky set env deployment/sky NO_PROXY=.svc API_TOKEN=t0ps3cret LAST=1");
  await bed.kubectl("-n sky set image deployment/sky manager=mirror.example/team/manager:v1");
  const flag = [{ op: "add", path: "/spec/template/spec/containers/0/args/-", value: "--v=4" }];
  await bed.kubectl(`-n sky patch deployment sky --type=json -p ${JSON.stringify(flag)}`);
  await bed.kubectl("-n cluster-api rollout restart deployment/cluster-api");
  await bed.kubectl("-n cluster-api scale deployment/cluster-api --replicas=2");
  const before = [await running("cluster-api"), await running("sky")];
  const out = join(folderWith(), "providers");

  const dryWrites = await writesOf(async () => {
    // The environment has no say where the cluster tells.
    const env = { QUEUE: "true", PASSWORD: "other" };
    const { stdout, stderr } = await succeeds(migrate(`--dry-run --out ${out}`), { env });
    expect(stdout).toContain("InfrastructureProvider sky/sky v1.0.0: nothing restarts or changes");
    expect(stdout).toContain('POOLS: "true"');
    expect(stderr).toContain("could not recover spec.template.spec.containers[name=manager].env[name=API_TOKEN].value");
    expect(stdout + stderr).not.toMatch(/s3cret|alice/);
  });
  expect([dryWrites, existsSync(out)]).toEqual([[], false]);

  const writes = await killAtEveryNewWrite(bed.cluster, migrate(`--out ${out}`).split(" "));
  expect(writes).toContain("PATCH /apis/apps/v1/namespaces/sky/deployments/sky");
  expect([await running("cluster-api"), await running("sky")]).toEqual(before);

  const { "secret.sky.infrastructure-sky-variables.yaml": hidden, ...open } = contentsOf(out);
  expect(Object.keys(open)).toEqual(["cluster-api.yaml", "infrastructure-sky.yaml"]);
  expect(statSync(join(out, "secret.sky.infrastructure-sky-variables.yaml")).mode & 0o777).toBe(0o600);
  const decoded = Object.entries(parseManifests(hidden)[0].data).map(([key, value]) => [key, atob(value)]);
  expect(Object.fromEntries(decoded)).toEqual({ USER_NAME: "alice", PASSWORD: "s3cret #1", REGION: "south" });
  expect(Object.values(open).join()).not.toMatch(/s3cret|alice/);
  expect(parseManifests(open["infrastructure-sky.yaml"])[1].spec).toMatchObject({
    version: "v1.0.0",
    variables: { POOLS: "true" },
    imageMirrors: [{ from: "example.com/manager", to: "mirror.example/team/manager" }],
  });

  // The files are what the cluster has, and a further run gives the same ones and writes nothing.
  await succeeds(`diff -f ${out}`);
  const again = folderWith();
  expect(await writesOf(() => succeeds(`migrate --out ${again}`))).toEqual([]);
  expect(contentsOf(again)).toEqual(contentsOf(out));
}, 600_000);

test("it stops before any write for a variable that is lost, a change, or a file in the way", async () => {
  await clusterctlInit("sea", cloud("sea"), VARIABLES);
  await bed.kubectl("-n sea delete secret login");
  const env = { USER_NAME: "bob", PASSWORD: "n3w-s3cret" };
  const out = folderWith();
  writeFileSync(join(out, "infrastructure-sea.yaml"), "# mine\n");
  const writes = await writesOf(async () => {
    expect(await fails(migrate())).toContain("could not recover PASSWORD, USER_NAME from the cluster");
    expect(await fails(migrate(), { env })).toMatch(/sea\/sea would change as shown.*--accept-changes/);
    expect(await fails(migrate(`--accept-changes --out ${out}`), { env })).toContain("sea.yaml holds something else");
  });
  expect([writes, contentsOf(out)]).toEqual([[], { "infrastructure-sea.yaml": "# mine\n" }]);

  const { stdout } = await succeeds(migrate("--accept-changes"), { env });
  expect(stdout).toContain("create Secret/login");
  expect(atob((await bed.get("Secret", "login", "sea")).data["login.yaml"])).toContain("n3w-s3cret");
  expect(manager(await bed.get("Deployment", "sea")).args).toContain("--region=south");
});

test("a Secret that was rewritten by hand stays as it is, and out of the Provider", async () => {
  await clusterctlInit("sand", cloud("sand"), VARIABLES);
  const rewritten = { stringData: { "login.yaml": "{user: carol, password: r0tated}", more: "an0ther" } };
  await bed.kubectl(["-n", "sand", "patch", "secret", "login", "-p", JSON.stringify(rewritten)]);
  const before = await running("sand");
  const out = folderWith();
  const { stderr } = await succeeds(migrate(`--out ${out}`), { env: VARIABLES });
  expect(stderr).toContain('could not recover data["login.yaml"], data.more of Secret/login');
  expect(await running("sand")).toEqual(before);
  const secrets = ["r0tated", "an0ther", ...Object.values(before.login)];
  expect(secrets.filter((text) => contentsOf(out)["infrastructure-sand.yaml"].includes(text))).toEqual([]);
});
