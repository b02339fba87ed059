import { formatPath, type IndexPath } from "../manifest/path.js";
import type { Entry, EntryPlace, RawEntry } from "./entry.js";

/**
 * A step of a render. `title` is how a message names it, such as `the release`, `spec.manager` or `patches[0]`; code
 * reads the other fields. `operator` is a step that the user did not write, such as moving objects to a namespace.
 */
export type Origin = { title: string } & (
  | { type: "release" | "additionalManifests" | "operator" | "ownership"; entry?: undefined }
  | { type: "setting"; path: IndexPath; entry?: undefined }
  | { type: "patch"; place: EntryPlace; entry?: Entry }
);

/** A field of the Provider, by its path from the top: `["spec", "manager"]`. */
export function settingOrigin(path: IndexPath): Origin {
  return { type: "setting", title: formatPath(path), path };
}

export function patchOrigin(entry: RawEntry | Entry): Origin {
  return { type: "patch", title: entry.title, place: entry.place, ...("steps" in entry && { entry }) };
}

/** Whether the step is a patch or a field of the Provider's spec. */
export function isUsers({ type }: Origin): boolean {
  return type === "patch" || type === "setting";
}
