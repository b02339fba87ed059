import fc from "fast-check";
import { misfitsBroughtIn, misfitsOf } from "../../src/engine/guards/version-set.js";
import { checkVersionStep, isLegalStep } from "../../src/engine/guards/versions.js";
import { nextStep, obstaclesOf, stepsOf } from "../../src/engine/upgrade/legal-steps.js";
import { testedKubernetes } from "../../src/review/plan/kubernetes-ranges.js";
import { compareVersions } from "../../src/util/version.js";

const named = (kind, name) => ({ kind: `${kind}Provider`, metadata: { name, namespace: name } });
const core = named("Core", "cluster-api");
const [bootstrap, controlPlane] = ["Bootstrap", "ControlPlane"].map((kind) => named(kind, "kubeadm"));
const [docker, aws] = ["docker", "aws"].map((name) => named("Infrastructure", name));
const certManager = named("Addon", "cert-manager");

/** A Provider at the first of these minors. Its contract is v1beta2 from `crossesAt` on. */
function member(provider, minors, crossesAt = 11) {
  const [now, ...available] = minors.map((minor) => ({
    version: `v1.${minor}.0`,
    contract: provider === certManager ? undefined : minor < crossesAt ? "v1beta1" : "v1beta2",
  }));
  return { provider, ...now, available };
}
const minorsOf = (set) => set.map(({ version }) => Number(version.split(".")[1]));
const plan = (...set) => stepsOf(set).map(minorsOf);
const blockers = (...set) =>
  obstaclesOf(stepsOf(set).at(-1) ?? set).map(({ provider, blockedBy }) => [provider, blockedBy]);

test("the core and cert-manager each keep to their own limit", () => {
  expect(plan(member(core, [10, 11, 13, 14]), member(certManager, [18, 19, 20, 21]), member(aws, [1, 20]))).toEqual([
    [13, 19, 20],
    [14, 20, 20],
    [14, 21, 20],
  ]);
});

test("a provider that has no v1beta2 release holds the core below v1.16, and is named", () => {
  const set = [member(core, [14, 15, 16]), member(aws, [1, 2])];
  expect([plan(...set), blockers(...set)]).toEqual([[[15, 2]], [[core, aws]]]);
});

test("a core without a newer contract holds the others back, and is named", () => {
  expect(blockers(member(core, [10]), member(aws, [10, 11]))).toEqual([[aws, core]]);
});

test("a gap in a source is the provider's own obstacle", () => {
  expect(obstaclesOf([member(core, [10, 14])])).toEqual([
    {
      provider: core,
      blockedBy: core,
      message: expect.stringContaining("v1.13 first, which its source does not hold"),
    },
  ]);
});

test("the kubeadm providers go only where both can, and meet if they are apart", () => {
  const set = [member(bootstrap, [11, 12, 13]), member(controlPlane, [11, 12])];
  expect([plan(...set), blockers(...set)]).toEqual([[[12, 12]], [[bootstrap, controlPlane]]]);
  expect(plan(member(bootstrap, [8, 11, 14]), member(controlPlane, [13, 14]))).toEqual([
    [11, 13],
    [14, 14],
  ]);
});

test("a predicate confines each Provider, and so those that must fit it", () => {
  const set = [member(core, [9, 10, 11]), member(aws, [9, 10, 11])];
  expect(minorsOf(nextStep(set, (provider, version) => provider !== core || version !== "v1.11.0"))).toEqual([10, 10]);
});

describe("for any set and any sources", () => {
  const minors = fc.uniqueArray(fc.integer({ min: 8, max: 17 }), { minLength: 1, maxLength: 5 });
  const arbitraryMember = (provider) =>
    fc.tuple(minors, provider === aws ? fc.integer({ min: 8, max: 18 }) : fc.constant(11)).map(([list, crossesAt]) =>
      member(
        provider,
        list.toSorted((a, b) => a - b),
        crossesAt,
      ),
    );
  const sets = (...providers) =>
    fc.subarray(providers, { minLength: 1 }).chain((some) => fc.tuple(...some.map(arbitraryMember)));
  const holds = (arbitrary, check) => fc.assert(fc.property(arbitrary, check), { seed: 23, numRuns: 400 });

  test("every step passes the operator's guards, and whatever is left behind has a reason", () => {
    holds(sets(certManager, core, bootstrap, controlPlane, docker, aws), (start) => {
      let before = start;
      for (const after of stepsOf(start)) {
        for (const [at, { provider, version }] of after.entries()) {
          checkVersionStep(provider, before[at].version, version);
          expect(compareVersions(version, before[at].version)).toBeGreaterThanOrEqual(0);
        }
        expect(misfitsBroughtIn(before, after)).toEqual([]);
        before = after;
      }
      const behind = before.filter(({ version, available }) =>
        available.some((one) => compareVersions(one.version, version) > 0),
      );
      expect(obstaclesOf(before).map(({ provider }) => provider)).toEqual(behind.map(({ provider }) => provider));
    });
  });

  test("no search of all legal ways gets further, or as far in fewer steps", () => {
    const successors = (set) =>
      set
        .map((one) => [
          one,
          ...one.available
            .filter(
              ({ version }) =>
                compareVersions(version, one.version) > 0 && isLegalStep(one.provider, one.version, version),
            )
            .map((candidate) => ({ ...one, ...candidate })),
        ])
        .reduce((all, options) => all.flatMap((some) => options.map((one) => [...some, one])), [[]])
        .filter((next) => misfitsOf(next).length === 0);
    holds(
      sets(core, bootstrap, controlPlane, aws).filter((set) => misfitsOf(set).length === 0),
      (start) => {
        const reached = new Map([[minorsOf(start).join(), { set: start, steps: 0 }]]);
        for (const { set, steps } of reached.values())
          for (const next of successors(set))
            if (!reached.has(minorsOf(next).join()))
              reached.set(minorsOf(next).join(), { set: next, steps: steps + 1 });
        const furthest = start.map((_, at) => Math.max(...[...reached.values()].map(({ set }) => minorsOf(set)[at])));
        const steps = stepsOf(start);
        expect([minorsOf(steps.at(-1) ?? start), steps.length]).toEqual([furthest, reached.get(furthest.join()).steps]);
      },
    );
  });
});

test.each([
  [core, "v1.12.0", { lowest: 31, highest: 34 }],
  [core, "v1.12.7", { lowest: 31, highest: 35 }],
  [core, "v1.12.8", { lowest: 31, highest: 36 }],
  [certManager, "v1.21.1", { lowest: 33, highest: 36 }],
  [core, "v1.99.0", undefined],
  [aws, "v1.12.0", undefined],
])("the tested range of Kubernetes (%#)", (provider, version, range) => {
  expect(testedKubernetes(provider, version)).toEqual(range);
});
