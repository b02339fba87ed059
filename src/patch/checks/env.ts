import { asList, asText, type Json, type JsonMap } from "../../manifest/json.js";
import { displayName } from "../../manifest/object.js";
import { effectiveEnv } from "../../manifest/workload.js";
import { placeIn, warning, type Diagnostic } from "../diagnostic.js";
import { isUsers } from "../origin.js";
import { MOST_TRACED, since, type ContainerHistory } from "./container-history.js";
import { spend } from "../../util/work.js";

/** A `$(NAME)` that Kubernetes leaves as it is, because no variable of that name comes before it. */
interface Unresolved {
  /** The variable that holds the reference; undefined for `command` and `args`. */
  holder: string | undefined;
  name: string;
}

/** `$$` is an escaped dollar sign. */
function referencesIn(value: Json | undefined): string[] {
  spend(20 + asText(value).length);
  return [...asText(value).matchAll(/\$\$|\$\(([^()]+)\)/g)].flatMap(([, name]) => name ?? []);
}

function unresolvedIn(container: JsonMap): Unresolved[] {
  const defined = new Set<string>();
  const unresolved: Unresolved[] = [];
  function check(holder: string | undefined, value: Json | undefined): void {
    for (const name of referencesIn(value)) if (!defined.has(name)) unresolved.push({ holder, name });
  }
  for (const variable of effectiveEnv(container)) {
    check(asText(variable.name), variable.value);
    defined.add(asText(variable.name));
  }
  for (const word of [...asList(container.command), ...asList(container.args)]) check(undefined, word);
  return unresolved;
}

const variablesOf = (container: JsonMap = {}): Set<string> =>
  new Set(effectiveEnv(container).map(({ name }) => asText(name)));

/** References that the user's steps broke. One to a name that was never a variable may be meant for a shell. */
export function envOrderWarnings(history: ContainerHistory): Diagnostic[] {
  const { final, states, object, path } = history;
  const defined = variablesOf(final);
  // A variable that the release had may now come from `envFrom`, which is read first.
  const released = variablesOf(final.envFrom ? undefined : states[0]?.container);
  const broken = unresolvedIn(final).filter(({ name }) => defined.has(name) || released.has(name));
  return broken.slice(0, MOST_TRACED).flatMap(({ holder, name }) => {
    const isRemoved = !defined.has(name);
    const isSame = (other: Unresolved): boolean => other.holder === holder && other.name === name;
    const origin = since(history, (container) => unresolvedIn(container).some(isSame));
    if (!origin || !isUsers(origin)) return [];
    const where = `in container ${JSON.stringify(history.name)} of ${displayName(object)}`;
    const effect = `so the pod gets the literal text $(${name})`;
    let detail = `puts ${holder} before ${name}, which it refers to, ${where}, ${effect}; list ${name} and then ${holder}`;
    if (isRemoved) detail = `removes ${name}, which ${holder ?? "an argument"} refers to, ${where}, ${effect}`;
    if (holder === name) detail = `makes ${name} refer to itself ${where}, ${effect}; give the whole value`;
    const field = [...path, "env", { name: holder ?? name }];
    return [warning("env-order", origin, detail, { ...placeIn(object, field), word: holder })];
  });
}
