import type { Release } from "../api/provider.js";
import type { ObjectRef } from "../manifest/object.js";

export interface LoadedRelease extends Release {
  /** The ConfigMaps that the release was read from, or has just been stored in. */
  sources?: ObjectRef[];
}
