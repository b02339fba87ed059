import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { CERT_MANAGER, isCertManager, KINDS, manifestLabel } from "../../api/kinds.js";
import type { Provider, Release } from "../../api/provider.js";
import { InputError, messageOf, within } from "../../util/errors.js";
import { fileTooLarge, MAX_FILE_BYTES } from "../../manifest/limits.js";
import { decodeText, listSome } from "../../util/text.js";
import { compareVersions, newestFirst, parseVersion, sameVersion } from "../../util/version.js";
import type { Remote } from "../remote/remote.js";
import { checkDigests } from "../verify.js";

function fromDisk<T>(path: string, read: () => T): T {
  return within(path, () => {
    try {
      return read();
    } catch (error) {
      throw error instanceof InputError
        ? error
        : new InputError(messageOf(error).replace(/^E[A-Z]+: |, \w+(?: '.*')?$/g, ""));
    }
  });
}

export function readTextFile(path: string): string {
  return fromDisk(path, () => {
    if (statSync(path).size > MAX_FILE_BYTES) throw fileTooLarge();
    return decodeText(readFileSync(path));
  });
}

export function listFolder(path: string): string[] {
  return fromDisk(path, () => readdirSync(path).sort());
}

/** The name of the folder in `home` that holds this version or, without one, the newest. */
function localVersion(home: string, wanted: string | undefined): string {
  const versions = listFolder(home).filter(parseVersion).sort(compareVersions);
  const version = wanted
    ? versions.find((one) => sameVersion(one, wanted))
    : newestFirst(versions.toReversed(), String, { stableFirst: true })[0];
  if (!version) throw new InputError(`${home} has no ${wanted ?? "version"}; it has ${listSome(versions) || "none"}`);
  return version;
}

/** The folder of a provider's versions in a local repository. clusterctl calls that of cert-manager by its bare name. */
export function localHome(repository: string, provider: Parameters<typeof manifestLabel>[0]): string {
  const home = join(repository, manifestLabel(provider));
  return isCertManager(provider) && !existsSync(home) ? join(repository, CERT_MANAGER) : home;
}

/** A release in a clusterctl local repository: `<manifest label>/<version>/`. */
export function localRelease(repository: string, provider: Provider, wanted: string | undefined): Release {
  const home = localHome(repository, provider);
  const version = localVersion(home, wanted);
  const folder = join(home, version);
  const ownName = isCertManager(provider) ? `${CERT_MANAGER}.yaml` : undefined;
  const candidates = listFolder(folder).filter((name) => name === ownName || /components.*\.ya?ml$/.test(name));
  const file =
    candidates.length === 1
      ? candidates[0]
      : candidates.find((name) => name === `${KINDS[provider.kind].type}-components.yaml`);
  if (!file)
    throw new InputError(
      `${folder} needs one file named ${ownName ?? "*components*.yaml"}; it has ${listSome(candidates) || "none"}`,
    );
  const release = releaseIn(home, version, file, provider);
  within(folder, () => checkDigests(release, provider));
  return release;
}

function releaseIn(home: string, version: string, file: string, provider: Provider): Release {
  const read = (name: string): string => readTextFile(join(home, version, name));
  return { version, metadata: isCertManager(provider) ? "" : read("metadata.yaml"), components: read(file) };
}

/** The source at a path in clusterctl.yaml: `.../<version or latest>/<components file>`. */
export function localFolder(path: string, provider: Provider): Remote {
  const [home, named] = [dirname(dirname(path)), basename(dirname(path))];
  if (named !== "latest" && !parseVersion(named))
    throw new InputError("a local source's path must end in /<version or latest>/<components file>");
  const download = (wanted?: string): Promise<Release> =>
    Promise.resolve(releaseIn(home, localVersion(home, wanted), basename(path), provider));
  return {
    pinned: parseVersion(named) && named,
    download,
    downloadLatest: download,
    listVersions: () => Promise.resolve(listFolder(home).filter(parseVersion)),
  };
}
