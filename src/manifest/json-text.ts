import { integer, type Json } from "./json.js";
import { spend } from "../util/work.js";

// Node.js 20 has no JSON.rawJSON, so 64-bit integers cross JSON.parse and JSON.stringify as marked strings.
const MARK = `int64-${Math.random().toString(36).slice(2)}:`;
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, "g");
// It starts with digits, some written out, because V8 then skips ahead and searches ten times as fast.
const MAY_HOLD_LONG_INTEGER = /\d\d\d\d\d\d\d\d{9}(?<=[:,[]\s*-?\d{16})/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

export function parseJson(text: string): Json {
  if (!MAY_HOLD_LONG_INTEGER.test(text)) return JSON.parse(text) as Json;
  const marked = text.replace(STRING_OR_NUMBER, (token) => (/^-?\d{16,20}$/.test(token) ? `"${MARK}${token}"` : token));
  return JSON.parse(marked, (_, value: unknown) =>
    typeof value === "string" && value.startsWith(MARK) ? integer(BigInt(value.slice(MARK.length))) : value,
  ) as Json;
}

export function printJson(value: unknown, indent?: number): string {
  const text = stringify(value, indent);
  spend(10 + String(text).length / 4);
  return text;
}

function stringify(value: unknown, indent: number | undefined): string {
  try {
    return JSON.stringify(value, undefined, indent);
  } catch {
    // A replacer makes printing several times slower, so only values that hold a bigint pay for it.
    const mark = (_: string, item: unknown): unknown => (typeof item === "bigint" ? `${MARK}${item}` : item);
    return JSON.stringify(value, mark, indent).replace(MARKED, "$1");
  }
}
