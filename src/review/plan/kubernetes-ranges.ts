// The Kubernetes versions that each release is tested on, from the projects' own pages on version support.
import { isCertManager } from "../../api/kinds.js";
import type { Provider } from "../../api/provider.js";
import { parseVersion } from "../../util/version.js";

/** By series, minors of Kubernetes 1: the lowest, the highest, and the patches from which one more is tested. */
type Ranges = Record<string, [lowest: number, highest: number, ...widenedAt: number[]]>;

const CORE: Ranges = {
  "1.9": [28, 31, 1],
  "1.10": [29, 32, 1],
  "1.11": [30, 33, 1],
  "1.12": [31, 34, 1, 8],
  "1.13": [32, 35, 1],
  "1.14": [33, 36],
};
const CERT_MANAGER: Ranges = { "1.19": [31, 35], "1.20": [32, 35], "1.21": [33, 36] };

/** For the management cluster. Undefined for other providers, and for releases that are newer than this table. */
export function testedKubernetes(provider: Provider, version: string): { lowest: number; highest: number } | undefined {
  const parsed = parseVersion(version);
  const ranges = provider.kind === "CoreProvider" ? CORE : isCertManager(provider) ? CERT_MANAGER : {};
  const range = parsed && ranges[`${parsed.major}.${parsed.minor}`];
  if (!range) return undefined;
  const [lowest, highest, ...widenedAt] = range;
  return { lowest, highest: highest + widenedAt.filter((patch) => patch <= parsed.patch).length };
}
