// What the commands need to resolve a range in `spec.version`.
import { contractFor } from "../../api/metadata.js";
import { isProviderObject, providerKey, type Provider } from "../../api/provider.js";
import { readProvider, schemaProblems } from "../../api/validate.js";
import { once, VersionLister } from "../../engine/load/available-versions.js";
import type { RangeSources } from "../../engine/load/follow-range.js";
import type { Inputs } from "../../engine/load/inputs.js";
import { sourceInputs } from "../../engine/load/newer-versions.js";
import type { KubeObject } from "../../manifest/object.js";
import type { ConfigReader } from "../../source/config-reader.js";
import type { ProviderFlags } from "../flags/common.js";
import { releaseFor } from "./releases.js";

/** A command may open several sets of files, and still asks each source once. */
const listers = new WeakMap<ProviderFlags, VersionLister>();

export function listerFor(flags: ProviderFlags): VersionLister {
  const lister = listers.get(flags) ?? new VersionLister({ releases: flags.releases });
  listers.set(flags, lister);
  return lister;
}

export function rangeSources(openReader: () => ConfigReader, flags: ProviderFlags): RangeSources {
  const contracts = new Map<string, Promise<string | undefined>>();
  const inputsOf = (provider: Provider): Promise<Inputs> => sourceInputs(provider, openReader(), flags);
  return {
    list: async (provider, after) => listerFor(flags).listInRange(provider, await inputsOf(provider), after),
    contractAt: (provider, version) =>
      once(contracts, `${providerKey(provider)} ${version}`, async () =>
        contractFor(provider, await releaseFor(provider, await inputsOf(provider), version, flags)),
      ),
  };
}

/** The Providers among the objects, as on an empty cluster. One that does not fit the schema has an error of its own. */
export function peersIn(objects: readonly KubeObject[], namespace: string | undefined): Provider[] {
  return objects
    .filter((object) => isProviderObject(object) && schemaProblems(object).length === 0)
    .map((object) => ({ ...readProvider(object, namespace), status: undefined }));
}
