// Where cert-manager comes from, and whether it is wanted.
import { existsSync } from "node:fs";
import { join } from "node:path";
import {
  CERT_MANAGER,
  findCertManager,
  renderCertManager,
  type CertManagerRelease,
} from "../../engine/install/cert-manager.js";
import type { KubeClient } from "../../kube/client.js";
import { asMap, asText } from "../../manifest/json.js";
import type { ClusterctlConfig } from "../../source/clusterctl-config.js";
import { localVersion, readTextFile } from "../../source/store/local-repository.js";
import { InputError, messageOf, within } from "../../util/errors.js";
import { parseVersion } from "../../util/version.js";
import type { Progress } from "../wait/progress.js";
import type { InitFlags } from "./flags.js";

const DEFAULT_VERSION = "v1.19.6";
const FILE = "cert-manager.yaml";
const DEFAULT_URL = `https://github.com/cert-manager/cert-manager/releases/latest/${FILE}`;

function fromFolder(releases: string, wanted: string | undefined): { version: string; text: string } {
  const home = join(releases, CERT_MANAGER);
  if (!existsSync(home)) throw new InputError(`the cluster has none, and there is no ${join(home, "VERSION", FILE)}`);
  const version = localVersion(home, wanted);
  return { version, text: readTextFile(join(home, version, FILE)) };
}

/** As in clusterctl, the URL ends in `<version or latest>/<file>`, and the version that is wanted takes that place. */
async function download(address: string, version: string): Promise<{ version: string; text: string }> {
  const base = URL.parse(address);
  if (base?.protocol !== "https:") throw new InputError("its URL must be an https:// address");
  const [{ Http }, { textOf }, { GITHUB_PATH }] = await Promise.all([
    import("../../source/remote/http.js"),
    import("../../source/remote/reply.js"),
    import("../../source/remote/github.js"),
  ]);
  const { repository } = GITHUB_PATH.exec(base.pathname)?.groups ?? {};
  const folder = repository ? `/${repository}/releases/download` : "..";
  const url = new URL(
    `${folder}/${encodeURIComponent(version)}/${base.pathname.split("/").at(-1)}${base.search}`,
    base,
  );
  const http = new Http({});
  try {
    return { version, text: textOf(await http.request(url)) };
  } finally {
    http.close();
  }
}

/** The release to install. Undefined when the cluster has one, or when nothing calls for one. */
export async function certManagerToInstall(
  isNeeded: boolean,
  { client, flags, clusterctl }: { client: KubeClient; flags: InitFlags; clusterctl: ClusterctlConfig },
  progress: Progress,
): Promise<CertManagerRelease | undefined> {
  const found = await findCertManager(client);
  const configured = asMap(clusterctl.file[CERT_MANAGER]);
  const asked = flags.certManagerVersion ?? (asText(configured.version) || undefined);
  const isOffered = flags.releases !== undefined && existsSync(join(flags.releases, CERT_MANAGER));
  if (found.state === "present" || (found.state === "absent" && !isNeeded && !isOffered && !asked)) {
    progress.say(
      CERT_MANAGER,
      found.state === "present" ? "is there already, and stays as it is" : "no provider needs it",
    );
    return undefined;
  }
  const wanted = asked ?? (found.state === "interrupted" ? found.version : undefined);
  try {
    if (wanted !== undefined && !parseVersion(wanted))
      throw new InputError(`${JSON.stringify(wanted)} is not a version such as ${DEFAULT_VERSION}`);
    const { version, text } = flags.releases
      ? fromFolder(flags.releases, wanted)
      : await download(clusterctl.expand(asText(configured.url) || DEFAULT_URL), wanted ?? DEFAULT_VERSION);
    return within(FILE, () => renderCertManager(text, version, clusterctl.images));
  } catch (error) {
    throw new InputError(`${CERT_MANAGER}: ${messageOf(error)}`, { cause: error });
  }
}
