// Joins the listing, the steps and the preparations into what `plan` shows.
import { isExpectedError } from "../../api/errors.js";
import { isCertManager, manifestLabel } from "../../api/kinds.js";
import { contractOf } from "../../api/metadata.js";
import { providerKey, type Provider, type Release } from "../../api/provider.js";
import { rangeOf, wantedVersionOf } from "../../api/wanted-version.js";
import { misfitsOf, rollRank } from "../../engine/guards/version-set.js";
import { isKubeadm, isReleasedWithCore } from "../../engine/guards/versions.js";
import { once, withoutDigest, type VersionLister } from "../../engine/load/available-versions.js";
import type { Inputs } from "../../engine/load/inputs.js";
import type { Revision } from "../../engine/load/renderer.js";
import { obstaclesOf, stepsOf, type Allows, type Obstacle, type Upgradable } from "../../engine/upgrade/legal-steps.js";
import { whyUnresolved } from "../../engine/upgrade/ranges.js";
import { InputError } from "../../util/errors.js";
import { listSome } from "../../util/text.js";
import { compareVersions, inRange, parseVersion, sameVersion } from "../../util/version.js";
import { about, withVersion } from "../provider-set.js";
import { strandedCrd } from "../summary/crds.js";
import { tasksBefore, type PreparationContext } from "./preparations.js";

export interface PlanContext extends PreparationContext {
  lister: VersionLister;
  inputs: (provider: Provider) => Promise<Inputs>;
  release: (provider: Provider, inputs: Inputs, version: string) => Promise<Release>;
  /** The version of the core to stop at. */
  to?: string;
  /** Whether a Provider with a range stays where it is, since nobody will widen that. */
  keepsRanges?: boolean;
}

type Render = PlanContext["render"];

/** One Provider's part of a step. */
interface Hop {
  provider: Provider;
  from: string;
  to: string;
}

export interface Move extends Hop {
  /** What the user has to do first. */
  tasks: string[];
}

export interface UpgradePlan {
  /** Each step has the Providers that change, in the order in which they roll. */
  steps: Move[][];
  /** Why a Provider ends below a version that its source holds. */
  obstacles: string[];
  /** What the plan could not see, or leaves out. */
  warnings: string[];
  /** False when the steps end below the version that was asked for. */
  arrives: boolean;
}

/** It accepts the fewest others, so a plan that assumes it for an unreadable release errs on the safe side. */
const OLDEST_CONTRACT = "v1beta1";

/** The version that a plan starts from: the one that is installed or, in files, the one that is named. */
export function startOf(provider: Provider): string | undefined {
  const version = provider.status?.installedVersion ?? wantedVersionOf(provider) ?? "";
  return parseVersion(version) ? version : undefined;
}

export async function planUpgrade(providers: readonly Provider[], context: PlanContext): Promise<UpgradePlan> {
  const { to } = context;
  // One kubeadm provider cannot move without the other.
  const holdsKubeadm = providers.some((provider) => isKubeadm(provider) && !startOf(provider));
  const warnings: string[] = [];
  const start: Upgradable[] = [];
  for (const provider of providers.toSorted((a, b) => rollRank(a) - rollRank(b))) {
    const warn = (text: string): unknown => warnings.push(`${manifestLabel(provider)}: ${text}`);
    const version = startOf(provider);
    if (version) start.push(await about(provider, () => survey(provider, version, context, warn)));
    else if (rangeOf(provider)) warn(`it is left out: ${whyUnresolved(provider, providers).message}`);
    else warn("it is left out, since nothing says which version it runs; set spec.version to that one");
  }
  if (to) checkTarget(to, start, warnings);
  const allows: Allows = (provider, version) =>
    !(holdsKubeadm && isKubeadm(provider)) &&
    (!to || !isReleasedWithCore(provider) || compareVersions(version, to) <= 0);
  const render = rememberingRenders(context.render);
  const { sets, deadEnds } = await findWay(start, allows, render);
  const end = sets.at(-1) ?? start;
  const obstacles = [...deadEnds, ...obstaclesOf(end, allows)].map(({ provider, blockedBy, message }) => {
    const version = end.find((one) => one.provider === provider)?.version;
    const cause = blockedBy === provider ? "" : `, blocked by ${manifestLabel(blockedBy)}`;
    return `${manifestLabel(provider)} stays at ${version}${cause}: ${message}`;
  });
  return {
    steps: await mapInTurn(hopsOf(start, sets), (hops) =>
      mapInTurn(hops, (hop) => prepared(hop, { ...context, render })),
    ),
    obstacles,
    warnings: [...warnings, ...misfitsOf(end).map(({ message }) => message)],
    arrives: !to || end.some(({ provider, version }) => provider.kind === "CoreProvider" && sameVersion(version, to)),
  };
}

/** Finds a Provider's contract, and the versions that it could move to. */
async function survey(
  provider: Provider,
  version: string,
  context: PlanContext,
  warn: (text: string) => unknown,
): Promise<Upgradable> {
  const { spec = {}, status = {} } = provider;
  const inputs = await context.inputs(provider);
  let { contract } = status;
  try {
    if (!isCertManager(provider)) contract ??= contractOf(await context.release(provider, inputs, version));
  } catch (error) {
    if (!isExpectedError(error)) throw error;
    warn(`cannot read ${version}, so its contract is taken to be ${OLDEST_CONTRACT}: ${error.message}`);
    contract = OLDEST_CONTRACT;
  }
  if (spec.suspend) {
    warn(`it is suspended, and so stays at ${version}`);
    return { provider, version, contract, available: [] };
  }
  if (status.stableVersion && !sameVersion(status.stableVersion, version))
    warn(`the plan starts from ${version}, which is not committed yet; let that upgrade finish first`);
  else if (parseVersion(spec.version ?? "") && !sameVersion(spec.version ?? "", version))
    warn(`the plan starts from ${version}, which runs, and not from spec.version ${spec.version}`);
  const named = isReleasedWithCore(provider) ? context.to : undefined;
  const { versions, incomplete } = await context.lister.list(provider, inputs, version, named);
  if (incomplete) warn(`cannot list all its versions, so there may be newer ones: ${incomplete}`);
  if (!context.keepsRanges || !rangeOf(provider)) return { provider, version, contract, available: versions };
  const newer = versions[0] ? `; its source has ${versions[0].version}` : "";
  warn(`--write leaves its range ${spec.version} as it is, so the plan keeps it at ${version}${newer}`);
  return { provider, version, contract, available: [] };
}

function checkTarget(to: string, set: readonly Upgradable[], warnings: readonly string[]): void {
  const refusal = (reason: string): InputError => new InputError([`--to ${to}: ${reason}`, ...warnings].join("\n"));
  const core = set.find(({ provider }) => provider.kind === "CoreProvider");
  if (!core) throw refusal("it names a version of the core provider, and the plan has none");
  if (compareVersions(to, core.version) < 0)
    throw refusal(`the core is at ${core.version}, and a plan never goes down`);
  const newer = core.available.map(({ version }) => version);
  if (![core.version, ...newer].some((version) => sameVersion(version, to)))
    throw refusal(`the core has no such version to move to; it has ${listSome(newer) || `none after ${core.version}`}`);
}

/** The Providers that change in each step. */
function hopsOf(start: readonly Upgradable[], sets: readonly Upgradable[][]): Hop[][] {
  return sets.map((set, step) =>
    set.flatMap(({ provider, version: to }, at) => {
      const from = (sets[step - 1] ?? start)[at]?.version ?? to;
      return from === to ? [] : [{ provider, from, to }];
    }),
  );
}

/**
 * One rule shows only in the releases themselves: a step must keep the API version in which objects are stored. So each
 * hop is rendered, and where one breaks that rule, the way is sought again without that series and the later ones.
 */
async function findWay(
  start: readonly Upgradable[],
  allows: Allows,
  render: Render,
  tooFar: readonly (Hop & { crd: string })[] = [],
): Promise<{ sets: Upgradable[][]; deadEnds: Obstacle[] }> {
  const isTooFar = (hop: Hop, provider: Provider, version: string, from: string): boolean =>
    hop.provider === provider && hop.from === from && compareVersions(version, firstOfSeries(hop)) >= 0;
  const sets = stepsOf(start, (...move) => allows(...move) && !tooFar.some((hop) => isTooFar(hop, ...move)));
  for (const hop of hopsOf(start, sets).flat()) {
    const [before, after] = await mapInTurn([hop.from, hop.to], (version) => renderAt(hop.provider, version, render));
    const crd = before && after && strandedCrd(before.objects, after.objects);
    if (crd) return findWay(start, allows, render, [...tooFar, { ...hop, crd }]);
  }
  const deadEnds = (sets.at(-1) ?? start).flatMap(({ provider, version }) => {
    const hop = tooFar.findLast((one) => one.provider === provider && one.from === version);
    const message = `${hop?.to} drops the API version in which ${hop?.crd} are stored, and its source holds no release in between`;
    return hop ? [{ provider, blockedBy: provider, message }] : [];
  });
  return { sets, deadEnds };
}

/** The lowest version that a refusal of the hop also speaks for. Patch releases serve the same API versions. */
function firstOfSeries({ from, to }: Hop): string {
  const first = to.replace(/\.\d+(?:[-+].*)?$/, ".0-0");
  return compareVersions(first, from) > 0 ? first : to;
}

async function prepared(hop: Hop, context: PlanContext): Promise<Move> {
  const { provider, from, to } = hop;
  const before = await renderAt(provider, from, context.render);
  const tasks = await tasksBefore(withoutDigest(provider), before, to, context);
  const range = rangeOf(provider);
  if (range && !inRange(to, range)) tasks.push(`widen the range ${range} in spec.version, so that it ends at ${to}`);
  if (!before) tasks.push(`${from} could not be rendered, so check the step with diff before you take it`);
  return { ...hop, tasks };
}

/** Undefined where the Provider does not render at that version, which `prepared` then reports. */
async function renderAt(provider: Provider, version: string, render: Render): Promise<Revision | undefined> {
  try {
    return await render(withVersion(withoutDigest(provider), version));
  } catch (error) {
    if (isExpectedError(error)) return undefined;
    throw error;
  }
}

function rememberingRenders(render: Render): Render {
  const renders = new Map<string, Promise<Revision>>();
  return (provider) => once(renders, `${providerKey(provider)} ${provider.spec?.version}`, () => render(provider));
}

async function mapInTurn<T, U>(items: readonly T[], action: (item: T) => Promise<U>): Promise<U[]> {
  const results: U[] = [];
  for (const item of items) results.push(await action(item));
  return results;
}
