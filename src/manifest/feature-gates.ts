import { asText, type Json } from "./json.js";
import { spend } from "../util/work.js";

export const FEATURE_GATES = "--feature-gates";

/** The spellings of a boolean that Go accepts. */
export function parseGoBoolean(text: string): boolean | undefined {
  if (/^(?:1|t|T|true|True|TRUE)$/.test(text)) return true;
  return /^(?:0|f|F|false|False|FALSE)$/.test(text) ? false : undefined;
}

/** The gates of a `--feature-gates=` argument by name, each as it is written. Any other argument gives undefined. */
export function parseGates(argument: Json | undefined): Map<string, string> | undefined {
  const text = asText(argument);
  if (!text.startsWith(`${FEATURE_GATES}=`)) return undefined;
  spend(text.length);
  const items = text.slice(FEATURE_GATES.length + 1).split(",");
  const pairs = items.filter((item) => item.includes("="));
  return new Map(pairs.map((item) => [item.slice(0, item.indexOf("=")), item.slice(item.indexOf("=") + 1)]));
}

/** The value of the argument, sorted as cluster-api-operator sorts it. */
export function formatGates(gates: Iterable<readonly [string, string | boolean]>): string {
  const items = [...gates].map(([name, value]) => `${name}=${value}`);
  return items.sort().join(",");
}
