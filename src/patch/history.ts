import { equal } from "../manifest/json.js";
import type { KubeObject } from "../manifest/object.js";
import { getAt, type Path } from "../manifest/path.js";
import type { Origin } from "./origin.js";

export interface Revision {
  origin: Origin;
  object: KubeObject;
}

/** An object with every state that it has been in. Revisions share what they left alone, so keeping them is cheap. */
export class History {
  readonly revisions: Revision[];
  /** The step that took the object out, if one did. */
  removedBy: Origin | undefined;

  constructor(
    public current: KubeObject,
    /** Where the object came from. */
    readonly source: Origin,
  ) {
    this.revisions = [{ origin: source, object: current }];
  }

  get lastOrigin(): Origin {
    return this.revisions.at(-1)?.origin ?? this.source;
  }

  /** Returns whether anything changed. */
  revise(origin: Origin, object: KubeObject): boolean {
    if (equal(object, this.current)) return false;
    this.revisions.push({ origin, object });
    this.current = object;
    return true;
  }

  /** The revisions that set, changed or removed the value at `path`, oldest first. */
  changesAt(path: Path): Revision[] {
    return this.revisions.filter(
      ({ object }, i) => !equal(getAt(object, path), getAt(this.revisions[i - 1]?.object, path)),
    );
  }
}

export function surviving(histories: readonly History[]): History[] {
  return histories.filter((history) => !history.removedBy);
}
