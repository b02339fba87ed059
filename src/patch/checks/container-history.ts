import type { JsonMap } from "../../manifest/json.js";
import type { KubeObject } from "../../manifest/object.js";
import { getAt, type Path } from "../../manifest/path.js";
import { containersOf } from "../../manifest/workload.js";
import type { History } from "../history.js";
import type { Origin } from "../origin.js";

/** How many findings of one check are traced back in one container. Each takes a pass over all its states. */
export const MOST_TRACED = 20;

/** One container of a rendered object, with every state that it has been in. */
export interface ContainerHistory {
  object: KubeObject;
  name: string;
  path: Path;
  final: JsonMap;
  /** Oldest first. The first is the release's; `container` is undefined where there was none of that name. */
  states: { origin: Origin; container: JsonMap | undefined }[];
}

export function containerHistories({ current, revisions }: History): ContainerHistory[] {
  return containersOf(current).map(({ name, path: position, container: final }) => {
    const path = [...position.slice(0, -1), { name }];
    const all = revisions.map(({ origin, object }) => ({
      origin,
      container: getAt(object, path) as JsonMap | undefined,
    }));
    const states = all.filter(({ container }, index) => index === 0 || container !== all[index - 1]?.container);
    return { object: current, name, path, final, states };
  });
}

/** The step since which `holds` has been true of the container without a break. */
export function since({ states }: ContainerHistory, holds: (container: JsonMap) => boolean): Origin | undefined {
  return states[states.findLastIndex(({ container }) => !container || !holds(container)) + 1]?.origin;
}
