import { parseGates } from "../../manifest/feature-gates.js";
import { asList, asText, equal, isMap, type Json } from "../../manifest/json.js";
import { displayName } from "../../manifest/object.js";
import { flagName } from "../../manifest/workload.js";
import { placeIn, warning, type Diagnostic } from "../diagnostic.js";
import { isUsers, type Origin } from "../origin.js";
import { MOST_TRACED, since, type ContainerHistory } from "./container-history.js";

const variableName = (variable: Json): string | undefined => (isMap(variable) ? asText(variable.name) : undefined);

/** Variables and flags that the user set, and that lose to a later element of the same name. */
export function duplicateWarnings(history: ContainerHistory): Diagnostic[] {
  return [...hiddenIn(history, "env", variableName), ...hiddenIn(history, "args", flagName)];
}

function hiddenIn(
  history: ContainerHistory,
  field: "env" | "args",
  nameOf: (element: Json) => string | undefined,
): Diagnostic[] {
  const list = asList(history.final[field]);
  const last = new Map(list.map((element) => [nameOf(element), element]));
  const setter = (element: Json): Origin | undefined =>
    since(history, (container) => asList(container[field]).some((other) => equal(other, element)));
  // Only the last few losers of each name are kept, so that a long list of repeats stays cheap.
  const losers = new Map<string, Json[]>();
  for (const element of list) {
    const name = nameOf(element);
    if (name && hides(last.get(name) ?? null, element))
      losers.set(name, [...(losers.get(name) ?? []).slice(-2), element]);
  }
  return [...losers].slice(0, MOST_TRACED).flatMap(([name, elements]) => {
    const origin = elements.map(setter).findLast((one) => one && isUsers(one));
    const undoneBy = setter(last.get(name) ?? null);
    // A step that repeats a flag by itself is building a list.
    if (!origin || !undoneBy || (field === "args" && origin.title === undoneBy.title)) return [];
    const where = `container ${JSON.stringify(history.name)} of ${displayName(history.object)}`;
    const detail = `sets ${name} in ${where}, but a later ${name} from ${undoneBy.title} wins; change or remove that one`;
    const place = { ...placeIn(history.object, [...history.path, field]), word: name };
    return [{ ...warning("hidden-by-duplicate", origin, detail, place), undoneBy }];
  });
}

/** Repeated `--feature-gates` flags add up, so one hides another only where they disagree. */
function hides(later: Json, earlier: Json): boolean {
  const [winning, losing] = [parseGates(later), parseGates(earlier)];
  if (winning && losing) return [...losing].some(([name, value]) => (winning.get(name) ?? value) !== value);
  return !equal(later, earlier) && later !== `${asText(earlier)}=true` && earlier !== `${asText(later)}=true`;
}
