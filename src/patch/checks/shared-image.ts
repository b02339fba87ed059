import { asText } from "../../manifest/json.js";
import { displayName } from "../../manifest/object.js";
import { splitImage } from "../../manifest/workload.js";
import { listSome } from "../../util/text.js";
import { placeIn, warning, type Diagnostic } from "../diagnostic.js";
import { isUsers, type Origin } from "../origin.js";
import { since, type ContainerHistory } from "./container-history.js";

/** Warns where one step gives the same image to containers that ran different programs. */
export function sharedImageWarnings(histories: readonly ContainerHistory[]): Diagnostic[] {
  const groups = new Map<string, { origin: Origin; members: ContainerHistory[] }>();
  for (const history of histories.filter(({ states }) => states[0]?.container?.image)) {
    const { image } = history.final;
    const origin = since(history, (container) => container.image === image);
    if (!origin || !isUsers(origin) || !image) continue;
    const key = `${origin.title} ${asText(image)}`;
    const members = groups.get(key)?.members ?? [];
    members.push(history);
    groups.set(key, { origin, members });
  }
  return [...groups.values()].flatMap(({ origin, members }) => {
    const programs = members.map(({ states }) => splitImage(asText(states[0]?.container?.image)));
    const [first] = members;
    if (!first || new Set(programs.map(({ repository, name }) => `${repository}/${name}`)).size < 2) return [];
    const names = members.map(({ name, object }) => `container ${JSON.stringify(name)} of ${displayName(object)}`);
    const remedy = origin.entry ? "narrow the target" : "set the image with a patch that targets one of them by name";
    const detail = `gives one image to ${listSome(names, 4)}, which had different ones; ${remedy}`;
    const place = { ...placeIn(first.object, [...first.path, "image"]), word: origin.entry ? undefined : "imageUrl" };
    return [warning("shared-image", origin, detail, place)];
  });
}
