import { providerKey } from "../api/provider.js";
import type { Revision } from "../engine/load/renderer.js";
import { parseVersionTargets } from "../engine/review/version-targets.js";
import type { Change } from "../apply/change.js";
import { configDigestOf, configsUsedBy, withConfigRollout } from "../apply/plan/config-rollout.js";
import { alwaysKeptReason, optedOutReason } from "../apply/prune.js";
import { normalizeForApply } from "../apply/plan/normalize.js";
import { compare } from "../diff/compare.js";
import { refOf, objectKey, type KubeObject } from "../manifest/object.js";
import { schemaOf } from "../manifest/schema/schema.js";
import { warnOfMovedIndexes } from "./diff-indexes.js";
import type { DiffFlags, Preview } from "./commands/diff.js";
import { about, withVersion, Workspace } from "./workspace.js";

/** From the files of `--against` to those of `-f`; or from the files as they are to `--to-version`. */
export async function preview(flags: DiffFlags): Promise<Preview[]> {
  const { against, toVersion } = flags;
  const workspace = await Workspace.open(flags);
  const earlier = against ? await Workspace.open(flags, against) : workspace;
  const before: Revision[] = [];
  for (const provider of earlier.providers()) before.push(await about(provider, () => earlier.render(provider)));
  const providers = workspace.providers();
  const targets = parseVersionTargets(toVersion ?? [], providers);
  const after = await workspace.renderAll(
    providers.map((provider) => {
      const version = targets(provider);
      return version ? withVersion(provider, version) : provider;
    }),
  );
  const find = (renders: Revision[], key: string): Revision | undefined =>
    renders.find(({ provider }) => providerKey(provider) === key);
  for (const render of after) {
    const old = find(before, providerKey(render.provider));
    if (old) warnOfMovedIndexes(old, render);
  }
  const subjects = new Map([...before, ...after].map((render) => [providerKey(render.provider), render]));
  return [...subjects].map(([key, render]) => between(render, find(before, key), find(after, key)));
}

function between({ provider, mask }: Revision, before: Revision | undefined, after: Revision | undefined): Preview {
  const index = (render?: Revision): Map<string, KubeObject> =>
    new Map(render?.objects.map((object) => [objectKey(object), normalizeForApply(object)]));
  const [old, current] = [index(before), index(after)];
  if (before) mask.addSecretsOf(before.mask);
  const changes = [...current].flatMap(([key, rendered]): Change[] => {
    const live = old.get(key);
    const base = { entry: refOf(rendered), signature: "" };
    if (!live) return [{ ...base, action: "create", object: rendered, fields: [] }];
    const object = withConfigRollout(
      rendered,
      live,
      configDigestOf(configsUsedBy(rendered, current)),
      configDigestOf(configsUsedBy(live, old)),
    );
    const fields = compare(live, object, schemaOf(object));
    return fields.length > 0 ? [{ ...base, action: "update", object, live, fields }] : [];
  });
  const orphaned = !after && provider.spec?.deletionPolicy === "Orphan" ? "deletionPolicy is Orphan" : undefined;
  const removals = [...old]
    .filter(([key]) => !current.has(key))
    .map(([, object]) => ({
      entry: refOf(object),
      skipReason: orphaned ?? alwaysKeptReason(refOf(object)) ?? optedOutReason(object),
    }));
  return { provider, changes, tolerated: [], removals, mask };
}
