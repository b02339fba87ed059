import type { Json } from "../json.js";
import { resolvePlain } from "./scalar.js";

// js-yaml's dump would take half of a whole render. This printer knows only JSON values, and quotes when in doubt.

// eslint-disable-next-line no-control-regex -- characters that YAML forbids raw, or reads as line breaks
const NEEDS_ESCAPE = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff\ud800-\udfff]/;
const ESCAPED_BEYOND_JSON = /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g;
const SIMPLE_WORD = /^[a-zA-Z][\w./-]{5,}$/;
const NOT_PLAIN = /^(?:[\s?:,[\]{}#&*!|>'"%@`]|-(?:\s|$)|---|\.\.\.|<<$|=$)|:\s|\s#|[\s:]$|[\n\t]/;
// Other YAML 1.1 readers take these for dates and base-60 numbers.
const TYPED_ELSEWHERE = /^(?:\d{4}-\d\d?-\d|[-+]?\d[\d_]*:[\d:._]+$)/;
// YAML allows an unmarked key 1024 characters.
const LONGEST_IMPLICIT_KEY = 1000;

/** One document, which Kubernetes reads back as the same values. */
export function printYaml(value: Json): string {
  return hasChildren(value) ? block(value, "", "", new Map()) : `${inline(value)}\n`;
}

export function printYamlDocuments(values: readonly Json[]): string {
  return values.map(printYaml).join("---\n");
}

/** A scalar, or an empty map or list, on one line. */
export function inline(value: Json): string {
  if (typeof value === "string") return isPlain(value) ? value : quote(value);
  if (typeof value === "object" && value !== null) return Array.isArray(value) ? "[]" : "{}";
  // Without an exponent, a large float would be read back as an exact integer.
  return typeof value === "number" && Math.abs(value) >= 2 ** 53 ? value.toExponential() : String(value);
}

export function hasChildren(value: Json | undefined): value is Extract<Json, object> {
  if (typeof value !== "object" || value === null) return false;
  for (const key in value as object) if (Object.hasOwn(value, key)) return true;
  return false;
}

/** `first` stands in for the indent of the first line, which may follow a dash. `names` has the keys printed so far. */
function block(value: Extract<Json, object>, indent: string, first: string, names: Map<string, string>): string {
  const inner = `${indent}  `;
  let text = "";
  let lead = first;
  if (Array.isArray(value)) {
    for (const item of value) {
      text += hasChildren(item) ? block(item, inner, `${lead}- `, names) : `${lead}- ${leaf(item, inner)}`;
      lead = indent;
    }
    return text;
  }
  for (const key of Object.keys(value)) {
    const item = value[key];
    if (item === undefined) continue;
    let name = names.get(key);
    if (name === undefined) names.set(key, (name = inline(key)));
    text += name.length > LONGEST_IMPLICIT_KEY ? `${lead}? ${name}\n${indent}:` : `${lead}${name}:`;
    const itemIndent = Array.isArray(item) ? indent : inner;
    text += hasChildren(item) ? `\n${block(item, itemIndent, itemIndent, names)}` : ` ${leaf(item, inner)}`;
    lead = indent;
  }
  return text;
}

function leaf(value: Json, indent: string): string {
  if (typeof value !== "string" || !fitsLiteralBlock(value)) return `${inline(value)}\n`;
  const endsLine = value.endsWith("\n");
  const body = (endsLine ? value.slice(0, -1) : value).replace(/\n(?!\n)/g, `\n${indent}`);
  return `${endsLine ? "|" : "|-"}\n${indent}${body}\n`;
}

function fitsLiteralBlock(text: string): boolean {
  if (!text.includes("\n") || /^\s/.test(text) || NEEDS_ESCAPE.test(text)) return false;
  return /\S\n?$/.test(text.slice(-2));
}

function isPlain(text: string): boolean {
  if (SIMPLE_WORD.test(text)) return true;
  return (
    !NOT_PLAIN.test(text) && !NEEDS_ESCAPE.test(text) && !TYPED_ELSEWHERE.test(text) && resolvePlain(text) === text
  );
}

function quote(text: string): string {
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(text).replace(ESCAPED_BEYOND_JSON, escape);
}
