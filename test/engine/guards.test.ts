import { checkNoInputRendered } from "../../src/engine/guards/inputs.js";
import { suspectPrune } from "../../src/engine/guards/prune.js";
import { misfitsBroughtIn, misfitsOf, rollRank } from "../../src/engine/guards/version-set.js";
import { checkVersionStep } from "../../src/engine/guards/versions.js";
import { refOf } from "../../src/manifest/object.js";
import { configMap, crd, releaseConfigMap, sampleProvider, secret } from "../support/cluster.js";
import { annotated } from "../support/rollout.js";

/** The reason and the message of a refusal. */
function refusalOf(check) {
  try {
    check();
  } catch ({ reason, message }) {
    return `${reason}: ${message}`;
  }
}

const [core, other] = [sampleProvider("cluster-api"), sampleProvider("aws")];
const kubeadm = { ...sampleProvider("kubeadm"), kind: "BootstrapProvider" };
const controlPlane = { ...kubeadm, kind: "ControlPlaneProvider" };
const certManager = { ...sampleProvider("cert-manager"), kind: "AddonProvider" };

describe("a step from one version to another", () => {
  const DOWNGRADE = /^UnsupportedProviderDowngradeReason: /;

  test.each([
    ["v1.10.3", "v1.13.9", core],
    ["v1.10.0", "v1.14.0", other],
    ["v1.5.0", "v1.8.3", core],
    ["v1.19.6", "v1.20.2", certManager],
    ["v1.5.0", "v1.10.0", { ...other, metadata: { name: "kubeadm" } }],
    ["v1.10.3", "v1.10.1", core],
    [undefined, "v1.14.0", core],
    ["v1.11.0", "v1.10.0", annotated(core, "allow-downgrade", "v1.10.0")],
  ])("%s to %s is allowed (%#)", (from, to, provider) => {
    expect(refusalOf(() => checkVersionStep(provider, from, to))).toBeUndefined();
  });

  test.each([
    ["v1.10.3", "v1.14.0", core, /^ComponentsUpgradeError: .* more than 3 minor versions; upgrade to v1.13 first$/],
    ["v1.11.0", "v1.15.0-rc.0", kubeadm, /upgrade to v1.14 first$/],
    ["v1.5.0", "v1.10.0", core, /upgrade to v1.8 first$/],
    ["v1.10.10", "v1.14.0", sampleProvider("docker"), /upgrade to v1.13 first$/],
    ["v1.19.6", "v1.21.0", certManager, /more than 1 minor version; upgrade to v1.20 first$/],
    ["v1.11.0", "v1.10.9", other, DOWNGRADE],
    ["v2.0.0", "v1.12.0", other, DOWNGRADE],
    ["v1.11.0", "v1.9.0", annotated(core, "allow-downgrade", "v1.10.0"), DOWNGRADE],
  ])("%s to %s is refused (%#)", (from, to, provider, refusal) => {
    expect(refusalOf(() => checkVersionStep(provider, from, to))).toMatch(refusal);
  });
});

describe("a set of versions", () => {
  const at = (provider, version, contract) => ({ provider, version, contract });
  const pairs = (misfits) => misfits.map(({ rule, providers }) => [rule, ...providers]);

  test.each([
    ["v1.10.10", "v1beta1", "v1beta1", undefined],
    ["v1.15.9", "v1beta2", "v1beta1", undefined],
    ["v1.16.0", "v1beta2", "v1beta2", undefined],
    ["v1.16.0", "v1beta2", undefined, undefined],
    [
      "v1.10.10",
      "v1beta1",
      "v1beta2",
      /give the core a version with contract v1beta2, or aws one with contract v1beta1$/,
    ],
    ["v1.16.0-rc.0", "v1beta2", "v1beta1", /no longer accepts; give aws .* v1beta2, or keep the core below v1.16$/],
  ])("core %s (%s) with a provider of %s", (version, contract, theirs, message) => {
    expect(misfitsOf([at(other, "v2.0.0", theirs), at(core, version, contract)])).toEqual(
      message ? [{ rule: "contract", providers: [other, core], message: expect.stringMatching(message) }] : [],
    );
  });

  const both = (first, second) => [at(kubeadm, first), at(controlPlane, second), at(core, "v1.14.0")];

  test("has the kubeadm providers at one version, which need not be the core's", () => {
    expect(misfitsOf(both("v1.12.0", "1.12.0"))).toEqual([]);
    expect(pairs(misfitsOf(both("v1.12.0", "v1.12.1")))).toEqual([["kubeadm", controlPlane, kubeadm]]);
  });

  test("is refused only for a misfit that the change brings in", () => {
    const apart = both("v1.12.0", "v1.13.0");
    expect(pairs(misfitsBroughtIn(both("v1.12.0", "v1.12.0"), apart))).toEqual([["kubeadm", controlPlane, kubeadm]]);
    expect(misfitsBroughtIn(both("v1.11.0", "v1.12.0"), apart)).toEqual([]);
  });

  test("rolls cert-manager, then the core, then the others", () => {
    expect([certManager, core, kubeadm, other].map(rollRank)).toEqual([0, 1, 2, 2]);
  });
});

describe("a prune", () => {
  const lost = [refOf(configMap("lost", {}, "a"))];
  const applied = { generation: 1, releaseDigest: "whole" };
  const spec = JSON.stringify(sampleProvider("a").spec);
  const cut = { version: "v1.0.0", releaseHash: "cut" };
  const ready = (status, reason) => ({
    inventory: [{ ...lost[0], digest: "applied" }],
    conditions: [{ type: "Ready", status, reason, observedGeneration: 1 }],
  });
  function installed(status, generation = 1, more = {}) {
    const provider = sampleProvider("a", more);
    return {
      ...provider,
      metadata: { ...provider.metadata, generation },
      status: { installedVersion: "v1.0.0", ...status },
    };
  }

  test.each([
    ["only the release changed", installed({ applied }), cut, lost, true],
    ["the version changed", installed({ applied }), { ...cut, version: "v1.0.1" }, lost, false],
    ["the spec changed too", installed({ applied }, 2), cut, lost, false],
    ["the spec changed after it was withheld", installed({ applied, withheldPrune: "x" }, 2), cut, lost, true],
    [
      "the spec was suspended and resumed",
      installed({ applied: { ...applied, spec } }, 3, { suspend: false }),
      cut,
      lost,
      true,
    ],
    ["an earlier revision dropped the object", installed({ applied }), cut, [{ ...lost[0], awaitsPrune: true }], false],
    ["another input changed", installed({ applied }), { ...cut, releaseHash: "whole" }, lost, false],
    ["only a CRD is lost, which stays anyway", installed({ applied }), cut, [refOf(crd("example.com"))], false],
    ["an older status was Ready", installed(ready("True")), cut, lost, true],
    ["an older status had withheld it", installed(ready("False", "PruneWithheld")), cut, lost, true],
    ["an older status was pruning", installed(ready("False", "Pruning")), cut, lost, false],
  ])("where %s", (_, provider, release, stale, isWithheld) => {
    expect(suspectPrune(provider, release, stale) !== undefined).toBe(isWithheld);
  });

  test("is confirmed for exactly the objects that its message named", () => {
    const { digest } = suspectPrune(installed({ applied }), cut, lost);
    const confirmed = annotated(installed({ applied }), "allow-prune", digest);
    expect(suspectPrune(confirmed, cut, lost)).toBeUndefined();
    expect(suspectPrune(confirmed, cut, [...lost, refOf(secret("more", {}, "a"))]).error.reason).toBe("PruneWithheld");
  });
});

describe("a rendered object", () => {
  const provider = sampleProvider("a", {
    configSecret: { name: "vars", namespace: "elsewhere" },
    additionalManifests: { name: "extra" },
    patchesFrom: [{ configMap: { name: "first" } }, { configMap: { name: "second" } }],
  });
  provider.spec.fetchConfig.caSecret = { name: "ca" };
  const part = configMap("release-part-1", {}, "a");
  const refusal = (object) => refusalOf(() => checkNoInputRendered(provider, [refOf(part)], [object]));

  test.each([
    ["spec.configSecret", secret("vars", {}, "elsewhere")],
    ["spec.fetchConfig.caSecret", secret("ca", {}, "a")],
    ["spec.additionalManifests", configMap("extra", {}, "a")],
    ["spec.patchesFrom[1]", configMap("second", {}, "a")],
    ["the source of the release", part],
    ["spec.fetchConfig", releaseConfigMap("a", [], "v9.0.0")],
    ["the operator", provider],
  ])("is refused if %s reads it", (reader, object) => {
    expect(refusal(object)).toMatch(/^InputIsRendered: /);
    expect(refusal(object)).toContain(`but ${reader} reads it`);
  });

  test.each([secret("vars", {}, "a"), secret("extra", {}, "a"), releaseConfigMap("b", [])])(
    "that only resembles an input passes (%#)",
    (object) => expect(refusal(object)).toBeUndefined(),
  );
});
