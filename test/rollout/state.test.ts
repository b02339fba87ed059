import {
  awaitsCommit,
  beginRollout,
  commitTimeOf,
  finishRollout,
  stableVersionOf,
  whileStabilizing,
  whileUnhealthy,
} from "../../src/engine/rollout/state.js";

const [V1, V2] = ["v1.0.0", "v1.1.0"];
const begin = (status, version, isRollback = false, digest = version) => ({
  ...beginRollout(status, { digest, version }, status.installedVersion, { isRollback, now: 0 }),
  installedVersion: version,
});
const finish = (status) => ({ ...status, ...finishRollout(status, status.installedVersion) });
const outcomes = ({ history }) => history.map(({ revision, version, outcome }) => `${revision} ${version} ${outcome}`);

const installed = finish(begin({}, V1));
const upgrading = begin(installed, V2);
const failed = { ...upgrading, ...whileUnhealthy(upgrading, 0, "no image") };

test.each([
  ["a first install", begin({}, V1), V1, false],
  ["a changed patch", begin(installed, V1, false, "patched"), V1, false],
  ["an upgrade", upgrading, V1, true],
  ["an upgrade from a status without stableVersion", begin({ installedVersion: V1 }, V2), V1, true],
  ["a failed upgrade", failed, V1, true],
  ["its revert", begin(failed, V1), V1, false],
  ["a commit that has begun", { ...upgrading, rollout: { ...upgrading.rollout, committing: true } }, V2, false],
  ["a finished upgrade", finish(upgrading), V2, false],
  ["an allowed downgrade", begin(finish(upgrading), V1), V2, true],
  ["a version lowered by hand", { ...finish(upgrading), installedVersion: V1 }, V1, false],
])("the stable version of %s, and whether it awaits a commit", (_, status, stable, awaits) => {
  expect([stableVersionOf(status), awaitsCommit(status)]).toEqual([stable, awaits]);
});

test("history keeps a failure, marks what was overtaken, and tells a rollback from a revert", () => {
  const decided = { ...failed, rollout: { ...failed.rollout, rolledBack: { digest: V2 } } };
  expect(outcomes(begin(upgrading, V1))).toEqual([`3 ${V1} Progressing`, `2 ${V2} Superseded`, `1 ${V1} Succeeded`]);
  expect(outcomes(finish(begin(decided, V1, true))).slice(0, 2)).toEqual([`3 ${V1} RolledBack`, `2 ${V2} Failed`]);
  expect(outcomes(finish(begin(decided, V1)))[0]).toBe(`3 ${V1} Succeeded`);
});

test("the same revision opens no new record, and history holds ten", () => {
  expect(begin(upgrading, V2)).toEqual(upgrading);
  const { history } = [..."abcdefghijk"].reduce((status, digest) => begin(status, V1, false, digest), installed);
  expect(history.map(({ revision }) => revision)).toEqual([12, 11, 10, 9, 8, 7, 6, 5, 4, 3]);
});

const ready = whileStabilizing(upgrading, 1000, 0, true);

test.each([
  ["pods that stay ready", whileStabilizing(ready, 9000, 0, true), {}, 181_000],
  ["a window of its own", ready, { stabilizationWindow: "5s" }, 6000],
  ["a rollout that is not staged", ready, { staged: false }, 1000],
  ["a restart", whileStabilizing(ready, 9000, 1, true), {}, 189_000],
  ["an unready pod", whileUnhealthy(ready, 5000), {}, undefined],
  ["its recovery", whileStabilizing(whileUnhealthy(ready, 5000), 9000, 0, true), {}, 189_000],
  ["zero replicas", whileStabilizing(ready, 9000, 0, false), {}, undefined],
])("the time of the commit with %s", (_, state, rollout, time) => expect(commitTimeOf(state, { rollout })).toBe(time));
