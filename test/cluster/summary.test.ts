import { readdirSync, readFileSync } from "node:fs";
import { CATEGORY, PROVIDER_KINDS } from "../../src/api/kinds.js";
import { compareVersions } from "../../src/util/version.js";
import { run } from "../cli/in-process.js";
import { eventually, namespace, useCluster } from "../support/cluster.js";
import { describeWith, shared, testInput, thoroughTest } from "../support/needs.js";
import { core, preload } from "../support/releases.js";
import { readerKubeconfig } from "./reader.js";

const KINDS = [
  ...["Deployment", "Service", "ServiceAccount", "ConfigMap", "Certificate", "Issuer", "CustomResourceDefinition"],
  ...["Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"],
  ...["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"],
];

/** What the summary says, as one short line for each fact. */
function factsSaid({ restarts, images, pruned, crds, webhooks, rules }) {
  const crdFacts = ({ name, added, removed, storage }) => [
    ...added.map((version) => `+ ${name} ${version}`),
    ...removed.map((version) => `- ${name} ${version}`),
    ...(storage ? [`${name} ${storage.from} > ${storage.to}`] : []),
  ];
  const ruleFacts = ({ role, change, verbs, resources }) =>
    resources.flatMap((resource) => verbs.map((verb) => `${role} ${change} ${verb} ${resource}`));
  return sorted({
    restarts: restarts.map(({ workload }) => workload),
    images: images.map(({ object, before, after }) => `${object} ${before} > ${after}`),
    pruned,
    crds: crds.flatMap(crdFacts),
    webhooks: webhooks
      .filter(({ webhook }) => webhook !== "conversion")
      .map(({ object, webhook, change }) => `${object} ${webhook} ${change}`),
    rules: rules.flatMap(ruleFacts),
  });
}

/** The same facts, from the cluster before and after. This shares no code with the summary. */
function factsSeen(before, after) {
  const facts = { restarts: [], images: [], pruned: [], crds: [], webhooks: [], rules: [] };
  for (const name of new Set([...before.keys(), ...after.keys()])) {
    const [old, now] = [before.get(name), after.get(name)];
    if (!now) facts.pruned.push(name);
    if (name.startsWith("Deployment/")) {
      const [from, to] = [old, now].map(({ spec }) => spec.template.spec.containers[0].image);
      if (differ(old.spec.template, now.spec.template)) facts.restarts.push(name);
      if (from !== to) facts.images.push(`${name} ${from} > ${to}`);
    }
    if (name.startsWith("CustomResourceDefinition/")) facts.crds.push(...crdsSeen(old, now));
    facts.webhooks.push(...webhooksSeen(old, now).map((fact) => `${name} ${fact}`));
    facts.rules.push(...denied(now, old).map((fact) => `${name} gained ${fact}`));
    facts.rules.push(...denied(old, now).map((fact) => `${name} lost ${fact}`));
  }
  return sorted(facts);
}

function crdsSeen(old, now) {
  const { name } = now.metadata;
  const [had, has] = [old, now].map((crd) => crd?.spec.versions.map((version) => version.name) ?? []);
  const [from, to] = [old, now].map((crd) => crd?.spec.versions.find(({ storage }) => storage).name);
  return [
    ...has.filter((version) => !had.includes(version)).map((version) => `+ ${name} ${version}`),
    ...had.filter((version) => !has.includes(version)).map((version) => `- ${name} ${version}`),
    ...(from && from !== to ? [`${name} ${from} > ${to}`] : []),
  ];
}

function webhooksSeen(old, now) {
  const [had, has] = [old, now].map((one) => new Map(one?.webhooks?.map((webhook) => [webhook.name, webhook])));
  return [...new Set([...had.keys(), ...has.keys()])]
    .filter((name) => differ(had.get(name), has.get(name)))
    .map((name) => `${name} ${!had.has(name) ? "added" : has.has(name) ? "changed" : "removed"}`);
}

/** What `role` allows and `other` does not. */
function denied(role, other) {
  const has = (list, item) => list.includes(item) || list.includes("*");
  const isAllowed = (group, resource, verb, name) =>
    other?.rules?.some(
      (rule) =>
        has(rule.apiGroups, group) &&
        has(rule.resources, resource) &&
        has(rule.verbs, verb) &&
        (rule.resourceNames?.includes(name) ?? true),
    );
  const facts = new Set();
  for (const { apiGroups, resources, verbs, resourceNames = [undefined] } of role?.rules ?? [])
    for (const group of apiGroups)
      for (const resource of resources)
        for (const verb of verbs)
          for (const name of resourceNames.filter((one) => !isAllowed(group, resource, verb, one))) {
            const [plural, ...sub] = resource.split("/");
            facts.add(`${verb} ${[group ? `${plural}.${group}` : plural, ...sub].join("/")}${name ? `[${name}]` : ""}`);
          }
  return [...facts];
}

const differ = (a, b) => JSON.stringify(a) !== JSON.stringify(b);
const sorted = (facts) => Object.fromEntries(Object.entries(facts).map(([topic, list]) => [topic, list.toSorted()]));

describeWith("shared")("reviewing real releases against a cluster", () => {
  const bed = useCluster({ core: false });
  const diff = (flags, files, kubeconfig = bed.cluster.plane.kubeconfig) =>
    run(`diff -f new.yaml --releases ${shared("releases")} --kubeconfig ${kubeconfig} ${flags}`.trim(), { files });

  beforeAll(() => bed.cluster.installCrds(shared("releases", "cert-manager.crds.yaml")));

  thoroughTest(
    "the summary says what applying then does, for each pair of neighbouring core releases",
    async () => {
      const versions = readdirSync(shared("releases", "cluster-api")).sort(compareVersions);
      const providers = versions.map((version) => core({ version, rollout: { stabilizationWindow: "0s" } }));
      await preload(bed, ...providers);
      async function apply(provider) {
        await bed.put(provider);
        await bed.until(provider);
        await eventually(async () => (await bed.read(provider)).status.stableVersion === provider.spec.version);
        const labelSelector = "cluster.x-k8s.io/provider=cluster-api";
        const lists = await Promise.all(KINDS.map((kind) => bed.list(kind, { labelSelector })));
        return new Map(lists.flatMap((list, at) => list.map((one) => [`${KINDS[at]}/${one.metadata.name}`, one])));
      }

      let before = await apply(providers[0]);
      const seenOverall = [];
      for (const [index, provider] of providers.slice(1).entries()) {
        const files = { "old.yaml": [providers[index]], "new.yaml": [provider] };
        const said = async (flags) => {
          const { code, stdout, stderr } = await diff(`-o json ${flags}`, files);
          if (code !== 1) throw new Error(`diff ${flags} to ${provider.spec.version} ended with ${code}: ${stderr}`);
          return factsSaid(JSON.parse(stdout)[0].summary);
        };
        const [online, offline] = [await said(""), await said("--against old.yaml")];
        const after = await apply(provider);
        const seen = factsSeen(before, after);
        const { version } = provider.spec;
        expect({ version, ...online }).toEqual({ version, ...seen });
        // v1.11.0 lacks the IPAddress CRD. The cluster keeps it from the release before, which files cannot know.
        const known = (facts) => ({ ...facts, crds: facts.crds.filter((fact) => !fact.includes("ipaddresses.")) });
        expect({ version, ...known(offline) }).toEqual({ version, ...known(seen) });
        seenOverall.push(...Object.keys(seen).filter((topic) => seen[topic].length > 0));
        before = after;
      }
      expect(seenOverall).toEqual(expect.arrayContaining(["restarts", "images", "crds", "webhooks", "rules"]));
    },
    400_000,
  );

  test("faults/review/read-only-diff: a reader gets a diff, which says what it could not verify", async () => {
    const files = { "new.yaml": readFileSync(testInput("review", "read-only-diff", "p.yaml"), "utf8") };
    await bed.put(namespace("caaph-system"));
    const { code, stdout, stderr } = await diff(
      "",
      files,
      await readerKubeconfig(bed, [{ apiGroups: ["*"], resources: ["*"] }]),
    );
    expect(stdout).toMatch(/^create Deployment\/caaph-controller-manager \(not verified in advance: .*patch/m);
    expect([code, stdout + stderr]).toEqual([1, expect.not.stringContaining("grant it to the operator")]);
  });

  test("one kubectl get lists all seven kinds", async () => {
    const kinds = await bed.kubectl(`api-resources --categories=${CATEGORY} -o name`);
    expect(kinds.trim().split("\n")).toHaveLength(PROVIDER_KINDS.length);
  });
});
