import { InputError } from "../util/errors.js";
import { own, type JsonMap } from "./json.js";
import { scalarText } from "./path.js";
import { spend } from "../util/work.js";

export type Selector = (labels: JsonMap) => boolean;

export interface LabelSelector {
  matchLabels?: Record<string, string>;
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
}

const WORD = String.raw`[^\s!=<>(),]`;
const REQUIREMENT = new RegExp(
  String.raw`\s*(?:!\s*(?<absent>${WORD}+)|(?<key>${WORD}+)` +
    String.raw`(?:\s*(?<comparison>==|!=|=|<|>)\s*(?<value>${WORD}*)|\s+(?<set>in|notin)\s*\((?<values>[^()]*)\))?)\s*(?<end>,|$)`,
  "y",
);
const NAME = /^[A-Za-z0-9](?:[\w.-]{0,61}[A-Za-z0-9])?$/;
const PREFIX = /^[a-z0-9](?:[a-z0-9-]*[a-z0-9])?(?:\.[a-z0-9](?:[a-z0-9-]*[a-z0-9])?)*$/;
const WHOLE_NUMBER = /^[-+]?\d+$/;

/** Reads the whole grammar of `kubectl --selector`. */
export function parseSelector(text: string): Selector {
  const requirements: Selector[] = [];
  spend(3 * text.length);
  for (let at = 0, more = text.trim() !== ""; more; at = REQUIREMENT.lastIndex) {
    REQUIREMENT.lastIndex = at;
    const parts = REQUIREMENT.exec(text)?.groups;
    if (!parts) {
      const forms = "key, !key, key=value, key!=value, key in (a,b), key notin (a,b), key>1 or key<1";
      throw new InputError(`cannot read ${JSON.stringify(text)} from position ${at + 1}; expected ${forms}`);
    }
    requirements.push(requirement(parts));
    more = parts.end === ",";
  }
  return (labels) => requirements.every((matches) => matches(labels));
}

function requirement(parts: Record<string, string | undefined>): Selector {
  const key = checkKey(parts.absent ?? parts.key ?? "");
  const operator = parts.comparison ?? parts.set;
  const values = (parts.values?.split(",") ?? [parts.value ?? ""]).map((value) => checkValue(value.trim()));
  const bound = values[0] ?? "";
  if ((operator === "<" || operator === ">") && !WHOLE_NUMBER.test(bound)) {
    throw new InputError(`${key}${operator} needs a whole number, not ${JSON.stringify(bound)}`);
  }
  return (labels) => {
    spend(1 + values.length);
    const label = own(labels, key);
    if (label === undefined) return parts.absent !== undefined || operator === "!=" || operator === "notin";
    const value = scalarText(label);
    if (operator === undefined) return parts.absent === undefined;
    if (operator === "<") return WHOLE_NUMBER.test(value) && BigInt(value) < BigInt(bound);
    if (operator === ">") return WHOLE_NUMBER.test(value) && BigInt(value) > BigInt(bound);
    return values.includes(value) !== (operator === "!=" || operator === "notin");
  };
}

export function isDnsSubdomain(text: string): boolean {
  return text.length <= 253 && PREFIX.test(text);
}

export function isLabelKey(key: string): boolean {
  const slash = key.indexOf("/");
  return (slash === -1 || isDnsSubdomain(key.slice(0, slash))) && NAME.test(key.slice(slash + 1));
}

function checkKey(key: string): string {
  if (!isLabelKey(key)) throw new InputError(`${JSON.stringify(key)} is not a valid label key`);
  return key;
}

export function isLabelValue(value: string): boolean {
  return value === "" || NAME.test(value);
}

function checkValue(value: string): string {
  if (!isLabelValue(value)) throw new InputError(`${JSON.stringify(value)} is not a valid label value`);
  return value;
}

/** The text form of a LabelSelector. Keys and values are checked, so that none can add a requirement of its own. */
export function formatSelector({ matchLabels = {}, matchExpressions = [] }: LabelSelector): string {
  const equalities = Object.entries(matchLabels).map(([key, value]) => `${checkKey(key)}=${checkValue(value)}`);
  const expressions = matchExpressions.map(({ key, operator, values = [] }) => {
    if (operator === "Exists" || operator === "DoesNotExist") return (operator === "Exists" ? "" : "!") + checkKey(key);
    if (operator !== "In" && operator !== "NotIn") {
      throw new InputError(`${JSON.stringify(operator)} is not an operator; use In, NotIn, Exists or DoesNotExist`);
    }
    if (values.length === 0) throw new InputError(`operator ${operator} needs at least one value`);
    return `${checkKey(key)} ${operator.toLowerCase()} (${values.map(checkValue).join(",")})`;
  });
  return [...equalities, ...expressions].join(",");
}
