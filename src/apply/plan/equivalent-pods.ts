import { FEATURE_GATES, formatGates, parseGates, parseGoBoolean } from "../../manifest/feature-gates.js";
import { asList, asText, equal, isMap, mapsIn, type Json, type JsonMap } from "../../manifest/json.js";
import type { KubeObject } from "../../manifest/object.js";
import { getAt, setAt, type IndexPath, type Path } from "../../manifest/path.js";
import { containersOf, effectiveEnv, flagName, repeatedEnvNames } from "../../manifest/workload.js";
import { isAppliedByUs } from "../managed-fields/managed-fields.js";

/**
 * `desired`, with the live spelling wherever both mean the same, because any change to a pod template restarts the
 * pods. cluster-api-operator ("upstream") spells some things in another way than a render does.
 *
 * `isSameRender` says that `desired` is what was last applied to this object.
 */
export function keepEquivalentPodTemplate(desired: KubeObject, live: KubeObject, isSameRender = false): KubeObject {
  const containers = containersOf(desired);
  const liveContainers = containersOf(live);
  // Upstream turns off a gate that is written `True`. That stays until the render changes, which may be to turn it on.
  const mayBeUpstreams = isSameRender || !isAppliedByUs(live);
  let result = desired;
  for (const { path, name, container } of containers) {
    const actual = liveContainers.find((other) => other.name === name)?.container;
    if (!actual) continue;
    const withArgs = keepArgs(container, actual, mayBeUpstreams);
    result = setAt(result, path, keepBlanks(leaveRepeatedEnv(withArgs, actual), actual, CONTAINER_BLANKS));
  }
  const pod: IndexPath | undefined = containers[0]?.path.slice(0, -2);
  const podBlanks = pod ? POD_BLANKS.map((path) => [...pod, ...path]) : [];
  return keepBlanks(result, live, podBlanks);
}

function keepArgs(container: JsonMap, live: JsonMap, mayBeUpstreams: boolean): JsonMap {
  const [wanted, actual] = [asList(container.args), asList(live.args)];
  const readings = mayBeUpstreams ? [readGate, readGateAsUpstream] : [readGate];
  const isSame = readings.some((read) => equal(meaningOfArgs(wanted, read), meaningOfArgs(actual, readGate)));
  return isSame && actual.length > 0 ? { ...container, args: actual } : container;
}

type GateReading = (value: string) => string | boolean;
const readGate: GateReading = (value) => parseGoBoolean(value.trim()) ?? value;
const readGateAsUpstream: GateReading = (value) => value === "true";

/**
 * Upstream appends flags in random order, so the flags between two other arguments are sorted by name. A repeated flag
 * keeps its order, since the last one wins, and a flag stays in front of a word that may be its value.
 */
function meaningOfArgs(args: readonly Json[], read: GateReading): Json[] {
  const result: Json[] = [];
  let flags: Json[] = [];
  function endRun(): void {
    result.push(...flags.sort((a, b) => (flagName(a) ?? "").localeCompare(flagName(b) ?? "")));
    flags = [];
  }
  for (const [index, argument] of args.entries()) {
    const next = args[index + 1];
    const takesNext = !asText(argument).includes("=") && next !== undefined && !flagName(next);
    if (flagName(argument) && !takesNext) {
      flags.push(withGatesRead(argument, read));
    } else {
      endRun();
      result.push(argument);
    }
  }
  endRun();
  return result;
}

function withGatesRead(argument: Json, read: GateReading): Json {
  const gates = parseGates(argument);
  if (!gates) return argument;
  return `${FEATURE_GATES}=${formatGates([...gates].map(([name, value]) => [name, read(value)] as const))}`;
}

/**
 * Server-side apply cannot send a variable twice, and to send it once would remove the live repeat. So where the last
 * live one is the one that is wanted, it is left out of the apply, and stays with the manager that wrote it.
 */
function leaveRepeatedEnv(container: JsonMap, live: JsonMap): JsonMap {
  const wanted = mapsIn(container.env);
  const actual = effectiveEnv(live).filter(({ name }) => wanted.some((variable) => variable.name === name));
  const repeated = repeatedEnvNames(live);
  if (repeated.length === 0 || !equal(wanted.map(withoutDefaults), actual.map(withoutDefaults))) return container;
  const others = wanted.filter(({ name }) => !repeated.includes(asText(name)));
  return setAt(container, ["env"], others.length > 0 ? others : undefined);
}

const ENV_DEFAULTS: [Path, Json][] = [
  [["value"], ""],
  [["valueFrom", "fieldRef", "apiVersion"], "v1"],
  [["valueFrom", "resourceFieldRef", "divisor"], "0"],
];

function withoutDefaults(variable: JsonMap): JsonMap {
  const defaulted = ENV_DEFAULTS.filter(([path, value]) => getAt(variable, path) === value);
  return defaulted.reduce((result, [path]) => setAt(result, path, undefined), variable);
}

// The server stores an empty map at these fields, and it means nothing. At others, such as a selector, it has a meaning.
const POD_BLANKS = [
  ["affinity"],
  ["affinity", "nodeAffinity"],
  ["affinity", "podAffinity"],
  ["affinity", "podAntiAffinity"],
  ["dnsConfig"],
];
const CONTAINER_BLANKS = [["securityContext"], ["securityContext", "capabilities"], ["lifecycle"]];

function keepBlanks(desired: JsonMap, live: JsonMap, paths: readonly IndexPath[]): JsonMap {
  function isBlank(root: JsonMap, path: IndexPath): boolean {
    const value = getAt(root, path) ?? null;
    if (value === null || equal(value, [])) return true;
    const mayBeEmpty = paths.some((other) => equal([...other], [...path]));
    return mayBeEmpty && isMap(value) && Object.keys(value).every((key) => isBlank(root, [...path, key]));
  }
  const blank = paths.filter((path) => isBlank(desired, path) && isBlank(live, path));
  return blank.reduce((result, path) => setAt(result, path, getAt(live, path)), desired);
}
