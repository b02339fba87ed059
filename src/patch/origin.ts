import { formatPath, type IndexPath } from "../manifest/path.js";
import type { Entry, EntryPlace, RawEntry } from "./entry.js";

/**
 * A step of a render. `title` is how a message names it, such as `the release`, `spec.manager` or `patches[0]`; code
 * reads the other fields. `operator` is a step that the user did not write, such as moving objects to a namespace.
 * `policy` names the ProviderPolicy in which the step is written, if it is not the Provider's own.
 */
export type Origin = { title: string; policy?: string } & (
  | { type: "release" | "additionalManifests" | "operator" | "ownership"; entry?: undefined }
  | { type: "setting"; path: IndexPath; entry?: undefined }
  | { type: "patch"; place: EntryPlace; entry?: Entry }
);

/** How a message names something that may be written in a policy. */
export function ofPolicy(title: string, policy: string | undefined): string {
  return policy === undefined ? title : `${title} of ProviderPolicy ${policy}`;
}

/** A field of the Provider or of a policy, by its path from the top: `["spec", "manager"]`. */
export function settingOrigin(path: IndexPath, policy?: string): Origin {
  return { type: "setting", title: ofPolicy(formatPath(path), policy), path, ...(policy && { policy }) };
}

export function patchOrigin(entry: RawEntry | Entry): Origin {
  const { title, place } = entry;
  return {
    type: "patch",
    title,
    place,
    ...(place.policy && { policy: place.policy }),
    ...("steps" in entry && { entry }),
  };
}

/** Whether the step is a patch or a field of the Provider's spec. */
export function isUsers({ type }: Origin): boolean {
  return type === "patch" || type === "setting";
}
