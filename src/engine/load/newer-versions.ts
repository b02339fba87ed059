import { providerKey, type Provider } from "../../api/provider.js";
import type { ConfigReader } from "../../source/config-reader.js";
import { InputError } from "../../util/errors.js";
import { asRunning, misfitsBroughtIn } from "../guards/version-set.js";
import { isLegalStep } from "../guards/versions.js";
import { VersionLister } from "./available-versions.js";
import { loadInputs, type Inputs, type RenderSettings } from "./inputs.js";

const LISTING_DEADLINE_MS = 10_000;

/** One lister for each list of peers, so that the Providers of one GitHub repository cost one listing. */
const listers = new WeakMap<readonly Provider[], VersionLister>();

/**
 * The stable versions that are one legal step from `current`, and whose contracts fit what the `peers` run, newest first.
 * The kubeadm providers are taken to move together. Throws an InputError that says why, if the source cannot be listed.
 */
export async function newerVersions(
  provider: Provider,
  current: string,
  reader: ConfigReader,
  settings: RenderSettings,
  peers: readonly Provider[] = [],
  lister = listers.get(peers) ?? new VersionLister({ deadlineMs: LISTING_DEADLINE_MS }),
): Promise<string[]> {
  const inputs = await sourceInputs(provider, reader, settings);
  listers.set(peers, lister);
  const { versions, incomplete } = await lister.list(provider, inputs, current);
  if (incomplete && versions.length === 0) throw new InputError(incomplete);

  const others = peers.filter((peer) => providerKey(peer) !== providerKey(provider)).flatMap(asRunning);
  const before = [...others, ...asRunning(provider)];
  return versions
    .filter(({ version }) => isLegalStep(provider, current, version))
    .filter((one) =>
      misfitsBroughtIn(before, [...others, { ...one, provider }]).every(({ rule }) => rule === "kubeadm"),
    )
    .map(({ version }) => version);
}

/** The inputs that a listing needs. A Secret that cannot be read is done without. */
export function sourceInputs(provider: Provider, reader: ConfigReader, settings: RenderSettings): Promise<Inputs> {
  const { configSecret, fetchConfig } = provider.spec ?? {};
  const source = { ...provider, spec: fetchConfig?.selector ? { fetchConfig } : { configSecret, fetchConfig } };
  return loadInputs(source, reader, { ...settings, secrets: false });
}
