import type { Provider } from "../../api/provider.js";
import { Mask } from "../../diff/mask.js";
import { addressOf } from "../../source/address.js";
import type { ConfigReader } from "../../source/config-reader.js";
import { versionOf } from "../../source/store/release-configmap.js";
import { selectorText } from "../../source/store/stored.js";
import { InputError, messageOf } from "../../util/errors.js";
import { compareVersions, isStable } from "../../util/version.js";
import { loadInputs, type RenderSettings } from "./inputs.js";

const LISTING_DEADLINE_MS = 10_000;

/** The stable versions after `current` in a Provider's source, newest first. Undefined where it has no listing. */
export async function newerVersions(
  provider: Provider,
  current: string,
  reader: ConfigReader,
  settings: RenderSettings,
): Promise<string[] | undefined> {
  const selector = provider.spec?.fetchConfig?.selector;
  const versions = selector
    ? (await reader.select(provider.metadata.namespace, selectorText(selector))).map(versionOf)
    : await remoteVersions(provider, reader, settings);
  return versions
    ?.filter((version) => isStable(version) && compareVersions(version, current) > 0)
    .sort((a, b) => compareVersions(b, a));
}

async function remoteVersions(
  provider: Provider,
  reader: ConfigReader,
  settings: RenderSettings,
): Promise<string[] | undefined> {
  const { configSecret, fetchConfig } = provider.spec ?? {};
  const { references, clusterctl } = await loadInputs(
    { ...provider, spec: { configSecret, fetchConfig } },
    reader,
    settings,
  );
  const { variables: credentials, ca } = references;
  try {
    const address = addressOf(provider, clusterctl, credentials);
    const signal = AbortSignal.timeout(LISTING_DEADLINE_MS);
    const { listRemoteVersions } = await import("../../source/remote/download.js");
    return await listRemoteVersions({ provider, address, credentials, ca, signal });
  } catch (error) {
    throw new InputError(new Mask().addSecrets(credentials.values()).redact(messageOf(error)));
  }
}
