import type { Provider, Variables } from "../../api/provider.js";
import type { LoadedRelease } from "../release.js";
import type { Http } from "./http.js";
import { nextPage, type Reply } from "./reply.js";

export interface RemoteContext {
  provider: Provider;
  /** The keys of the `configSecret`. */
  credentials: Variables;
  http: Http;
}

/** A place that releases are downloaded from. */
export interface Remote {
  /** The version that the address itself names, if any. */
  pinned: string | undefined;
  download: (version: string) => Promise<LoadedRelease>;
  /** Only where the source has a listing. */
  listVersions?: () => Promise<string[]>;
  downloadLatest?: () => Promise<LoadedRelease>;
}

/** The first of `keys` that is set. Secrets made with `echo` or `--from-file` end in a newline that no header may hold. */
export function credential(credentials: Variables, ...keys: string[]): string | undefined {
  return keys.map((key) => credentials.get(key)?.trim()).find(Boolean);
}

const MOST_PAGES = 50;

/** Follows the Link headers of a listing. `get` is first called without an address. */
export async function* allPages(get: (next?: URL) => Promise<Reply>): AsyncGenerator<Reply> {
  let next: URL | undefined;
  for (let count = 0; count < MOST_PAGES; count++) {
    const page = await get(next);
    yield page;
    next = nextPage(page);
    if (!next) return;
  }
}
