import { providerTitle } from "../api/provider.js";
import type { Revision } from "../engine/load/renderer.js";
import { sameVersion } from "../util/version.js";
import { movedIndexes } from "../engine/checks/upgrade-checks.js";
import { warn } from "./output.js";

/** Once a file names the new version, only a diff still knows the old one. */
export function warnOfMovedIndexes(before: Revision, after: Revision): void {
  if (sameVersion(before.version, after.version)) return;
  const redact = (text: string): string => after.mask.redact(before.mask.redact(text));
  const remarks = movedIndexes(before.applications, after.applications, after.version);
  warn(remarks.map(({ message }) => `${providerTitle(after.provider)}: ${redact(message)}`));
}
