import { inRange, isRange } from "../util/version.js";
import type { Provider } from "./provider.js";

/** `spec.version`, if it is a range. */
export function rangeOf({ spec }: Provider): string | undefined {
  return isRange(spec?.version ?? "") ? spec?.version : undefined;
}

/** The version that the spec asks for. Undefined if it names none, or a range that is not resolved. */
export function wantedVersionOf(provider: Provider): string | undefined {
  const range = rangeOf(provider);
  if (!range) return provider.spec?.version || undefined;
  const resolved = provider.status?.resolvedVersion;
  return inRange(resolved, range) ? resolved : undefined;
}
