import { parseGates } from "../../manifest/feature-gates.js";
import { asList, type JsonMap } from "../../manifest/json.js";
import { displayName } from "../../manifest/object.js";
import { didYouMean } from "../../util/suggest.js";
import { listSome } from "../../util/text.js";
import { placeIn, warning, type Diagnostic } from "../diagnostic.js";
import { isUsers } from "../origin.js";
import { MOST_TRACED, since, type ContainerHistory } from "./container-history.js";
import { spend } from "../../util/work.js";

/** Kubernetes' own libraries give a manager these, and no release lists them. */
const LIBRARY_GATES = ["AllAlpha", "AllBeta", "ContextualLogging", "LoggingAlphaOptions", "LoggingBetaOptions"];

function gatesOf(container: JsonMap): string[] {
  const words = [...asList(container.command), ...asList(container.args)];
  spend(5 * words.length);
  return words.flatMap((word) => [...(parseGates(word)?.keys() ?? [])].map((name) => name.trim()));
}

/** A manager exits on a gate that it does not know. The release's own flag is the only list of those that it does. */
export function gateWarnings(history: ContainerHistory): Diagnostic[] {
  const { states, final, object, path } = history;
  const released = states[0]?.container;
  if (!released) return [];
  const known = gatesOf(released);
  const valid = new Set([...known, ...LIBRARY_GATES]);
  const unknown = gatesOf(final).filter((gate) => !valid.has(gate));
  return [...new Set(unknown)].slice(0, MOST_TRACED).flatMap((gate): Diagnostic[] => {
    const origin = since(history, (container) => gatesOf(container).includes(gate));
    if (!origin || !isUsers(origin)) return [];
    const place = { ...placeIn(object, [...path, "args"]), word: gate };
    const sets = `sets the feature gate ${JSON.stringify(gate)}`;
    if (known.length === 0) {
      const detail = `${sets}, which cannot be checked: the release gives ${displayName(object)} no --feature-gates`;
      return [{ ...warning("unknown-gate", origin, detail, place), severity: "note" }];
    }
    const hint = didYouMean(gate, known) || `; it has ${listSome(known, 16)}`;
    const detail = `${sets}, which the release's --feature-gates of ${displayName(object)} does not have${hint}`;
    return [warning("unknown-gate", origin, detail, place)];
  });
}
