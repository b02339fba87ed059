import { asText, mapsIn, type JsonMap } from "../../manifest/json.js";
import { CRD_KIND, nameOf, type KubeObject } from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";
import { notIn, type Transition } from "./transition.js";

/** What changes about the API versions of one CRD. */
export interface CrdChange {
  name: string;
  isNew: boolean;
  added: string[];
  removed: string[];
  /** Of the versions that stay in the CRD. */
  nowServed: string[];
  noLongerServed: string[];
  storage?: { from: string; to: string };
  /** Of the removed versions, those in which objects may be stored. The operator rewrites these objects first. */
  migrateFrom: string[];
}

export function crdChangesOf(transitions: readonly Transition[]): CrdChange[] {
  return transitions.flatMap(({ before, after, migrateFrom = [] }) => {
    if (after?.kind !== CRD_KIND) return [];
    const [old, current] = [versionsOf(before), versionsOf(after)];
    const [added, removed] = [notIn(current.all, old.all), notIn(old.all, current.all)];
    const nowServed = notIn(current.served, [...old.served, ...added]);
    const noLongerServed = notIn(old.served, [...current.served, ...removed]);
    const [from, to] = [old.storage, current.storage];
    const storage = from && to && from !== to ? { from, to } : undefined;
    const isChanged = storage ?? [added, removed, nowServed, noLongerServed].flat().length > 0;
    return isChanged
      ? [{ name: nameOf(after), isNew: !before, added, removed, nowServed, noLongerServed, storage, migrateFrom }]
      : [];
  });
}

/** Names a CRD of `later` that lacks the version in which `earlier` stores its objects. The operator refuses such a step. */
export function strandedCrd(earlier: readonly KubeObject[], later: readonly KubeObject[]): string | undefined {
  const crdsIn = (objects: readonly KubeObject[]): KubeObject[] => objects.filter(({ kind }) => kind === CRD_KIND);
  const storage = new Map(crdsIn(earlier).map((crd) => [nameOf(crd), versionsOf(crd).storage]));
  const stranded = crdsIn(later).find((crd) => {
    const stored = storage.get(nameOf(crd));
    return stored !== undefined && !versionsOf(crd).all.includes(stored);
  });
  return stranded && nameOf(stranded);
}

function versionsOf(crd: KubeObject | undefined): { all: string[]; served: string[]; storage?: string } {
  const versions = mapsIn(getAt(crd, ["spec", "versions"]));
  const names = (list: JsonMap[]): string[] => list.map(({ name }) => asText(name));
  return {
    all: names(versions),
    served: names(versions.filter(({ served }) => served)),
    storage: names(versions.filter(({ storage }) => storage))[0],
  };
}
