import { about } from "../../review/provider-set.js";
import { parseReference } from "../../source/oci-layout.js";
import { publishReleases, type ProviderRelease } from "../../source/remote/publish.js";
import { InputError } from "../../util/errors.js";
import type { ProviderFlags } from "../flags/common.js";
import { releaseToCopy } from "../input/release-to-copy.js";
import { Workspace } from "../input/workspace.js";
import { printLines } from "../output/terminal.js";

export default async function publish(flags: ProviderFlags, [argument]: string[]): Promise<number> {
  // `-f` takes every word after it, so in `-f FILE... REPOSITORY` the repository arrives as the last file.
  const filename = argument ? flags.filename : flags.filename.slice(0, -1);
  const repository = argument ?? flags.filename.at(-1) ?? "";
  const target = parseReference(repository);
  if (!target || target.digest || filename.length === 0 || /^\.|\.(ya?ml|json)$/.test(repository))
    throw new InputError("REPOSITORY must be given as registry/repository, with an optional :tag");

  const workspace = await Workspace.open({ ...flags, filename });
  const releases: ProviderRelease[] = [];
  for (const provider of workspace.everyProvider()) {
    // A Provider that already points at the target has nothing there yet, so its release comes from the catalog.
    const source = parseReference(provider.spec?.fetchConfig?.oci ?? "");
    const fromCatalog = source?.registry === target.registry && source.repository === target.repository;
    const release = await about(provider, () => releaseToCopy(provider, workspace, { ...flags, fromCatalog }));
    releases.push({ provider, release });
  }
  const credentials = new Map(Object.entries(process.env as Record<string, string>));
  const name = `${target.isPlainHttp ? "http://" : ""}${target.registry}/${target.repository}`;
  for await (const { tag, digest } of publishReleases(releases, target, credentials))
    printLines([`${name}:${tag}@${digest}`]);
  return 0;
}
