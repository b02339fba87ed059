// What the operator refuses to do, and what it then says.
import { printYamlDocuments } from "../../src/manifest/yaml/write.js";
import { admit, deny } from "../support/admission.js";
import {
  condition,
  configMap,
  deployment,
  eventually,
  labelPatch,
  manager,
  namespace,
  objectWrites,
  releaseConfigMap,
  sampleObjects,
  sampleProvider,
  secret,
  useCluster,
} from "../support/cluster.js";
import { annotated } from "../support/rollout.js";

const FLAGS = ["--min-retry-delay=100ms", "--v=4"];
const bed = useCluster({ operator: FLAGS });

async function restart() {
  await bed.operator.stop();
  await bed.startOperator(FLAGS);
}

describe("a release that loses objects while the version and the spec stay the same", () => {
  const cut = (name) => releaseConfigMap(name, sampleObjects(name).slice(0, 1));

  test("deletes nothing, also after a restart, until allow-prune confirms it", async () => {
    const provider = await bed.install("shrunk");
    let message;
    const writes = await bed.writesDuring(async () => {
      await bed.put(cut("shrunk"));
      const outcome = await bed.outcome(provider, "PruneWithheld");
      ({ message } = outcome);
      expect(condition(outcome, "Stalled").status).toBe("True");
      await restart();
      await bed.put(annotated(provider, "allow-prune", "yes"));
      await bed.change("shrunk", { suspend: false }, "PruneWithheld");
    });
    expect(objectWrites(writes)).toEqual([]);
    expect(message).toContain("release v1.0.0 has lost ClusterRole/shrunk, Service/shrunk");

    await bed.put(annotated(provider, "allow-prune", /allow-prune: (\w+)/.exec(message)[1]));
    expect((await bed.until(provider)).status.inventory).toHaveLength(1);
    expect(await bed.get("Deployment", "shrunk")).toBeUndefined();
  });

  test("still has its drift repaired, and is Ready again when it is mended", async () => {
    const provider = await bed.install("mended");
    await bed.put(cut("mended"));
    await bed.outcome(provider, "PruneWithheld");
    await bed.kubectl("delete service mended -n mended");
    await eventually(async () => Boolean(await bed.get("Service", "mended")));
    await bed.put(releaseConfigMap("mended", sampleObjects("mended")));
    await bed.until(provider);
  });

  test("is not one that is mended while an upgrade's own prune still waits", async () => {
    const provider = await bed.install("waiting");
    const upgrade = (image) => releaseConfigMap("waiting", [deployment("waiting", { image })], "v1.1.0");
    bed.cluster.stuck.add("waiting");
    await bed.put(upgrade("example.com/mistyped"));
    await bed.change("waiting", { version: "v1.1.0" }, "Progressing");
    await restart();
    bed.cluster.stuck.delete("waiting");
    await bed.put(upgrade("example.com/manager:v2"));
    expect((await bed.until(provider)).status.inventory).toHaveLength(1);
  });

  test("may be a second ConfigMap at that version", async () => {
    const provider = await bed.install("second");
    const other = releaseConfigMap("second", [configMap("of-another-provider", {})]);
    other.metadata.name = "zz";
    const writes = await bed.writesDuring(async () => {
      await bed.put(other);
      await bed.outcome(provider, "PruneWithheld");
      await bed.remove(other);
      await bed.until(provider);
    });
    expect(objectWrites(writes)).toEqual([]);
  });
});

describe("a render is refused before any write if it holds", () => {
  const expectRefusal = async (name, spec, rendered, reader) => {
    const writes = await bed.writesDuring(async () => {
      const provider = await bed.create(name, spec, [configMap("first", {}), rendered]);
      expect((await bed.outcome(provider, "InputIsRendered")).message).toContain(`but ${reader} reads it`);
      await bed.remove(provider);
    });
    expect(objectWrites(writes)).toEqual([]);
  };
  const mine = { name: "mine" };

  test.each([
    ["config", { configSecret: mine }, secret, "spec.configSecret"],
    ["extras", { additionalManifests: mine }, configMap, "spec.additionalManifests"],
    ["lists", { patchesFrom: [{ configMap: mine }] }, configMap, "spec.patchesFrom[0]"],
  ])("an input of its Provider (%s)", async (name, spec, make, reader) => {
    await bed.put(namespace(name), make("mine", { manifests: "", patches: "[]" }, name));
    await expectRefusal(name, spec, make("mine", { rendered: "yes" }), reader);
  });

  test("the ConfigMap of its own release", () =>
    expectRefusal("itself", {}, configMap("itself-v1.0.0", {}), "the source of the release"));

  test("the ConfigMap of another of its versions", async () => {
    await bed.put(namespace("later"), releaseConfigMap("later", [], "v1.1.0"));
    await expectRefusal("later", {}, configMap("later-v1.1.0", {}), "InfrastructureProvider later/later");
  });

  test("the config Secret of another Provider, until that names another", async () => {
    await bed.put(namespace("writer"), secret("shared", { key: "only-copy" }, "writer"));
    await bed.install("reader", { configSecret: { name: "shared", namespace: "writer" } });
    const writer = await bed.create("writer", {}, [secret("shared", { key: "rendered" })]);
    expect((await bed.outcome(writer, "InputIsRendered")).message).toContain("InfrastructureProvider reader/reader");
    expect(atob((await bed.get("Secret", "shared", "writer")).data.key)).toBe("only-copy");
    await bed.change("reader", {});
    await bed.until(writer);
  });
});

test("an installed Secret that becomes the config Secret is neither repaired nor deleted", async () => {
  const provider = await bed.install("turned", {}, [secret("vars", { key: "rendered" })]);
  await bed.change("turned", { configSecret: { name: "vars" } }, "InputIsRendered");
  await bed.writesDuring(() => bed.put(secret("vars", { key: "the user's" }, "turned")));
  await bed.remove(provider);
  const { data, metadata } = await bed.get("Secret", "vars", "turned");
  expect([atob(data.key), metadata.ownerReferences]).toEqual(["the user's", undefined]);
});

test('"Nothing was written" is said only until something is', async () => {
  let refuses = () => true;
  await admit(bed, "half", { resources: ["secrets"] }, (request) =>
    request.name === "refused" && refuses(request) ? deny("over quota") : undefined,
  );
  await bed.install("half");
  const upgrade = [configMap("added", {}), secret("refused", {}), deployment("half")];
  await bed.put(releaseConfigMap("half", upgrade, "v1.1.0"));
  const message = async (spec) => (await bed.change("half", { version: "v1.1.0", ...spec }, "InstallFailed")).message;
  expect(await message()).toContain("over quota\nNothing was written.");
  expect(await bed.get("ConfigMap", "added", "half")).toBeUndefined();

  // As a quota does, this lets a dry run pass, and is used up by the time of the write.
  refuses = ({ dryRun }) => !dryRun;
  await eventually(async () => Boolean(await bed.get("ConfigMap", "added", "half")));
  expect(await message({ suspend: false })).toMatch(/over quota$/);
  await restart();
  refuses = () => true;
  expect(await message({ patches: [labelPatch("ConfigMap", { a: "b" })] })).toMatch(/over quota$/);
  await bed.remove(sampleProvider("half"));
});

test("a secret value stays masked in each spelling that a webhook echoes", async () => {
  const value = 'hunter2&Zq<9>"x é/tail77';
  const goJson = (text) => JSON.stringify(text).replace(/[&<>]/g, (one) => `\\u00${one.charCodeAt(0).toString(16)}`);
  const base64 = (text) => Buffer.from(text).toString("base64");
  const spellings = [value, goJson(value), goJson(goJson(value)), encodeURIComponent(value), base64(`P=${value}`)];
  const echo = `refused: ${spellings.join(" and ")}`;
  let verdict = deny(echo, 400);
  await admit(bed, "leak", { resources: ["deployments"], operations: ["*"] }, () => verdict);
  await bed.put(secret("vars", { PASSWORD: value }, "leak"));
  const objects = printYamlDocuments([deployment("leak", { env: [{ name: "P", value: "${PASSWORD}" }] })]);
  const provider = await bed.create("leak", { configSecret: { name: "vars" } }, objects);
  const outputs = [await bed.outcome(provider, "InstallFailed")];
  expect(outputs[0].message).toContain('refused: *** and "***" and "\\"***\\"" and *** and ***');

  verdict = { warnings: [echo] };
  outputs.push((await bed.until(provider)).status);
  expect(outputs[1].warnings.join()).toContain("refused: ***");
  expect(manager(await bed.get("Deployment", "leak")).env[0].value).toBe(value);

  // After a restart, nothing has been rendered when the deletion is refused.
  verdict = deny(echo);
  await bed.operator.stop();
  outputs.push(bed.operator.output);
  await bed.cluster.client.delete(await bed.read(provider));
  await restart();
  outputs.push(await bed.outcome(provider, "OldComponentsDeletionError"));
  verdict = undefined;
  await bed.gone(provider);
  outputs.push(bed.operator.output, await bed.events("leak"));
  expect(JSON.stringify(outputs)).not.toMatch(new RegExp(`hunter2|tail77|${spellings.at(-1).slice(4, 16)}`));
});

test("a status that is too large to store is reported, and no object is written that it cannot list", async () => {
  // The padding takes nearly all of the 1.5 MiB that etcd allows for one object.
  const patches = [{ target: { kind: "ConfigMap" }, patch: `# ${"x".repeat(1_500_000)}\nmetadata: {labels: {a: b}}` }];
  const first = configMap("first", {});
  const provider = await bed.install("full", { patches }, [first]);
  const more = Array.from({ length: 260 }, (_, index) => configMap(`${"x".repeat(240)}-${index}`, {}));
  await bed.put(releaseConfigMap("full", [first, ...more]));
  expect((await bed.outcome(provider, "StatusTooLarge")).message).toContain("the inventory of 261 objects takes");
  expect(await bed.list("ConfigMap", { namespace: "full", metadataOnly: true })).toHaveLength(2);
  await eventually(async () => (await bed.events("full")).some(({ reason }) => reason === "StatusTooLarge"));
  await bed.remove(provider);
});
