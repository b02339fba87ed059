import { providerKey } from "../api/provider.js";
import type { Revision } from "../engine/load/renderer.js";
import { parseVersionTargets } from "../engine/review/version-targets.js";
import { previewOffline, type Preview } from "../engine/preview.js";
import { warnOfMovedIndexes } from "./diff-indexes.js";
import type { DiffFlags } from "./commands/diff.js";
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
  const keys = new Set([...before, ...after].map((render) => providerKey(render.provider)));
  return Promise.all([...keys].map((key) => previewOffline(find(before, key), find(after, key))));
}
