import type { Provider, Release, Variables } from "../../api/provider.js";
import type { Http } from "./http.js";

export interface RemoteContext {
  provider: Provider;
  /** The `configSecret`, the only place that credentials come from. */
  credentials: Variables;
  http: Http;
}

/** A place that releases are downloaded from. */
export interface Remote {
  /** The version that the address itself names, if any. */
  pinned: string | undefined;
  download: (version: string) => Promise<Release>;
  /** Only where the source has a listing. */
  listVersions?: () => Promise<string[]>;
  downloadLatest?: () => Promise<Release>;
}

/** The first of `keys` that is set. Secrets made with `echo` or `--from-file` end in a newline that no header may hold. */
export function credential(credentials: Variables, ...keys: string[]): string | undefined {
  return keys.map((key) => credentials.get(key)?.trim()).find(Boolean);
}
