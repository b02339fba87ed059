import { readdirSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { KINDS, manifestLabel } from "../../api/kinds.js";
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
export function localVersion(home: string, wanted: string | undefined): string {
  const versions = listFolder(home).filter(parseVersion).sort(compareVersions);
  const version = wanted
    ? versions.find((one) => sameVersion(one, wanted))
    : newestFirst(versions.toReversed(), String, { stableFirst: true })[0];
  if (!version) throw new InputError(`${home} has no ${wanted ?? "version"}; it has ${listSome(versions) || "none"}`);
  return version;
}

/** A release in a clusterctl local repository: `<manifest label>/<version>/`. */
export function localRelease(repository: string, provider: Provider, wanted: string | undefined): Release {
  const home = join(repository, manifestLabel(provider));
  const version = localVersion(home, wanted);
  const folder = join(home, version);
  const candidates = listFolder(folder).filter((name) => /components.*\.ya?ml$/.test(name));
  const file =
    candidates.length === 1
      ? candidates[0]
      : candidates.find((name) => name === `${KINDS[provider.kind].type}-components.yaml`);
  if (!file)
    throw new InputError(`${folder} needs one file named *components*.yaml; it has ${listSome(candidates) || "none"}`);
  const release = releaseIn(home, version, file);
  within(folder, () => checkDigests(release, provider));
  return release;
}

function releaseIn(home: string, version: string, file: string): Release {
  const read = (name: string): string => readTextFile(join(home, version, name));
  return { version, metadata: read("metadata.yaml"), components: read(file) };
}

/** The source at a path in clusterctl.yaml: `.../<version or latest>/<components file>`. */
export function localFolder(path: string): Remote {
  const [home, named] = [dirname(dirname(path)), basename(dirname(path))];
  if (named !== "latest" && !parseVersion(named))
    throw new InputError("a local source's path must end in /<version or latest>/<components file>");
  const download = (wanted?: string): Promise<Release> =>
    Promise.resolve(releaseIn(home, localVersion(home, wanted), basename(path)));
  return {
    pinned: parseVersion(named) && named,
    download,
    downloadLatest: download,
    listVersions: () => Promise.resolve(listFolder(home).filter(parseVersion)),
  };
}
