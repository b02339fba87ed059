import { asText, mapsIn } from "../manifest/json.js";
import { splitApiVersion, type ObjectRef } from "../manifest/object.js";
import { hasCode } from "./errors.js";
import type { Transport } from "./transport.js";

export type KindRef = Pick<ObjectRef, "apiVersion" | "kind">;

export interface Resource extends KindRef {
  plural: string;
  namespaced: boolean;
}

/** Names are users' text, so each stays one path segment. */
function segment(text: string): string {
  return encodeURIComponent(text).replace(/^\.+$/, (dots) => "%252E".repeat(dots.length));
}

function groupVersionPath(apiVersion: string): string {
  const { group, version } = splitApiVersion(apiVersion);
  return `${group ? `/apis/${segment(group)}` : "/api"}/${segment(version)}`;
}

export function resourcePath({ apiVersion, plural, namespaced }: Resource, namespace?: string, name?: string): string {
  const scope = namespaced && namespace ? `/namespaces/${segment(namespace)}` : "";
  return `${groupVersionPath(apiVersion)}${scope}/${plural}${name ? `/${segment(name)}` : ""}`;
}

/** Asks about one group version at a time, so that a broken aggregated API blocks nothing else. */
export class Discovery {
  private readonly known = new Map<string, Resource[]>();
  private readonly asking = new Map<string, Promise<Resource[]>>();

  constructor(private readonly transport: Transport) {}

  /** Asks the server again whenever the kind is not among those that it knows. */
  async find({ apiVersion, kind }: KindRef): Promise<Resource | undefined> {
    const pick = (resources: Resource[] = []): Resource | undefined =>
      resources.find((resource) => resource.kind === kind);
    return pick(this.known.get(apiVersion)) ?? pick(await this.ask(apiVersion));
  }

  /** As `find`, but an earlier "not served" stands until the group is forgotten. */
  async recall(ref: KindRef): Promise<Resource | undefined> {
    return this.known.has(ref.apiVersion)
      ? this.known.get(ref.apiVersion)?.find(({ kind }) => kind === ref.kind)
      : this.find(ref);
  }

  /** The kind at whichever version the server serves now. Nothing remembered is trusted, since a prune relies on it. */
  async findAtAnyVersion(ref: KindRef): Promise<Resource | undefined> {
    const { group } = splitApiVersion(ref.apiVersion);
    const pick = async (apiVersion: string): Promise<Resource | undefined> =>
      (await this.ask(apiVersion)).find(({ kind }) => kind === ref.kind);
    const resource = await pick(ref.apiVersion);
    if (resource || !group) return resource;
    for (const apiVersion of await this.versionsOf(group)) {
      const other = await pick(apiVersion);
      if (other) return other;
    }
    return undefined;
  }

  /** Call when a CRD of the group has changed; without a group, when any may have. */
  forget(group?: string): void {
    for (const apiVersion of this.known.keys())
      if ([splitApiVersion(apiVersion).group, undefined].includes(group)) this.known.delete(apiVersion);
  }

  private async versionsOf(group: string): Promise<string[]> {
    const { groups } = await this.transport.request({ path: "/apis" });
    const versions = mapsIn(mapsIn(groups).find(({ name }) => name === group)?.versions);
    return versions.map(({ groupVersion }) => asText(groupVersion));
  }

  private ask(apiVersion: string): Promise<Resource[]> {
    const pending = this.asking.get(apiVersion) ?? this.fetch(apiVersion).finally(() => this.asking.delete(apiVersion));
    this.asking.set(apiVersion, pending);
    return pending;
  }

  private async fetch(apiVersion: string): Promise<Resource[]> {
    const reply = await this.transport.request({ path: groupVersionPath(apiVersion) }).catch(async (error: unknown) => {
      if (!hasCode(error, 404)) throw error;
      // The server's 404 for an unknown group is plain text, like a load balancer's. Its list of groups settles it.
      const { group } = splitApiVersion(apiVersion);
      const isServers = error.isStatus || error.hasAuditId;
      if (!isServers && (!group || (await this.versionsOf(group)).includes(apiVersion))) throw error;
      return undefined;
    });
    const resources = mapsIn(reply?.resources)
      .filter(({ name }) => !asText(name).includes("/"))
      .map(({ name, kind, namespaced }) => ({
        apiVersion,
        kind: asText(kind),
        plural: asText(name),
        namespaced: namespaced === true,
      }));
    this.known.set(apiVersion, resources);
    return resources;
  }
}
