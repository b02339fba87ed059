// What still goes on while the current spec cannot be rendered or applied.
import type { Provider, ProviderSpec } from "../../api/provider.js";
import type { Observed } from "../../apply/observed.js";
import { inspectPods } from "../../apply/rollout/inspect.js";
import { inventoryAfterWriting } from "../../apply/rollout/record.js";
import { rollOut } from "../../apply/rollout/roll-out.js";
import { AT_ONCE, scheduleWrites } from "../../apply/rollout/schedule.js";
import { serveVersions } from "../../apply/rollout/serve-versions.js";
import { isTransient } from "../../kube/errors.js";
import { parseJson } from "../../manifest/json-text.js";
import { keyOf, objectKey } from "../../manifest/object.js";
import { rollsOut } from "../../manifest/workload.js";
import { mapSeveral } from "../../util/concurrency.js";
import { applySpecOf, inventoryOf } from "../apply-spec.js";
import type { ReconcileContext } from "../context.js";
import { namedInputs } from "../guards/inputs.js";
import { Renderer } from "../load/renderer.js";
import { storedSources } from "../load/stored-sources.js";
import type { Result } from "../result.js";
import { noteOfServed } from "../status/last-change.js";
import { assess, deadlineOf } from "./assess.js";
import { noteWrites, reportDrift } from "./drift-report.js";
import { POD_POLL_MS } from "./judge-health.js";
import { planWatched } from "./plan-target.js";
import { readKept } from "./rollback-store.js";
import { isUnderWay, whileUnhealthy } from "./state.js";
import { maskOf, targetOf, type Target } from "./target.js";

/** The revision that runs: from memory or, after a restart, rendered again from the spec that the status keeps. */
export async function lastApplied(context: ReconcileContext): Promise<Target | undefined> {
  const { cache, store } = context;
  if (!store.provider.status?.installedVersion) return undefined;
  if (cache.lastApplied === undefined) cache.lastApplied = (await recoverApplied(context)) ?? null;
  return cache.lastApplied ?? undefined;
}

async function recoverApplied({ client, store, cache, sources: given }: ReconcileContext): Promise<Target | undefined> {
  const { provider } = store;
  const { applied, installedVersion, rollbackDigest, rollout } = provider.status ?? {};
  if (rollbackDigest && rollbackDigest === rollout?.digest) return readKept(client, provider);
  if (!applied?.spec) return undefined;
  const sources = storedSources(client, given.limits);
  const earlier = { ...provider, spec: parseJson(applied.spec) as ProviderSpec };
  // Its inputs may be the very ones that fail now. A server that does not answer says nothing about them, though.
  return new Renderer(cache.settings).load(earlier, sources, installedVersion).then(targetOf, (error: unknown) => {
    if (isTransient(error)) throw error;
    return undefined;
  });
}

/** Repairs the objects whose recorded render is that of the last applied revision, and touches no other. */
export async function repairLastApplied(
  context: ReconcileContext,
  provider: Provider,
  target: Target,
): Promise<Partial<Result>> {
  const { client, store, providers, cache } = context;
  const inventory = await inventoryOf(provider, client, undefined);
  const mask = maskOf(target, inventory, cache.renderer.knownSecrets);
  // The newer spec's drift policy may be the part that is invalid, but a valid one is the user's latest word.
  const current = {
    ...provider,
    spec: { ...target.spec, drift: provider.spec?.drift, deletionPolicy: provider.spec?.deletionPolicy },
  };
  // The newer spec may name one of these objects as an input, and it is then the user's.
  const inputs = namedInputs(provider);
  const objects = target.objects.filter((object) => !inputs.has(objectKey(object)));
  const { spec, plan, recheckMs } = await planWatched(
    context,
    { ...applySpecOf(current, target, inventory, providers), objects, onlyDrift: true },
    target.version,
  );
  const schedule = scheduleWrites(plan, AT_ONCE);
  if (plan.changes.length > 0) await store.confirm();
  const done = await rollOut(client, spec, plan, schedule, cache.liveState);
  const notes = new Map(inventory.map((entry) => [keyOf(entry), entry]));
  const status = { inventory: inventoryAfterWriting(plan, inventory, notes, done) };
  const writes = noteWrites(context, done, mask);
  return { status, writes, recheckMs: "error" in done ? POD_POLL_MS : recheckMs, ...reportDrift(context, plan, mask) };
}

/**
 * Watches over a rollout that was begun, from the inventory alone: it times the rollout, and stops serving added API
 * versions while no new pod can start. `cause` is why the rollout cannot go on.
 */
export async function superviseRollout(
  context: ReconcileContext,
  provider: Provider,
  cause: string,
  redact: (text: string) => string,
): Promise<Partial<Result>> {
  const { client, cache } = context;
  const { spec = {}, status = {} } = provider;
  const { inventory = [] } = status;
  if (!isUnderWay(status)) return {};
  cache.liveState.retainWatched(await context.watch([], inventory));
  const workloads = inventory.filter((entry) => rollsOut({ kind: entry.kind }));
  const crds = inventory.filter(({ addedVersions, withdrawnVersions }) => addedVersions ?? withdrawnVersions);
  const observed = new Map<string, Observed>();
  await mapSeveral([...workloads, ...crds], async (entry) => {
    const state = await cache.liveState.read(client, entry);
    if (state) observed.set(keyOf(entry), state);
  });
  const deadline = deadlineOf(status, spec, observed.values());
  const isOverdue = deadline !== undefined && Date.now() >= deadline;
  const pods = await inspectPods(client, workloads, observed, { everyOne: false, isOverdue });
  // A workload without a recorded hash still runs the old template, however healthy it is.
  const rolled = new Set(workloads.filter(({ digest }) => digest).map(keyOf));
  const served = await serveVersions(
    client,
    crds,
    observed,
    (key) => rolled.has(key) && (pods.get(key)?.canStart ?? false),
  );
  for (const { entry } of served) cache.liveState.forget(entry);

  const writes = served.map(noteOfServed);
  const health = assess(
    workloads.filter((entry) => rolled.has(keyOf(entry))),
    observed,
    pods,
    status,
    isOverdue,
  );
  const isCutShort = workloads.length > rolled.size;
  if (health.status === "Current" && !isCutShort) return { writes };
  const hasFailed = health.status === "Failed" || isOverdue;
  const message = health.status === "Current" ? cause : redact(health.message);
  const state = whileUnhealthy(
    status,
    Date.now(),
    hasFailed ? message : undefined,
    health.crash && redact(health.crash),
  );
  const untilDeadline = deadline !== undefined && !isOverdue ? deadline - Date.now() : undefined;
  return { writes, status: state, recheckMs: health.status === "Current" ? untilDeadline : 2 * POD_POLL_MS };
}
