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
  return new Printer().document(value);
}

export function printYamlDocuments(values: readonly Json[]): string {
  const printer = new Printer();
  return values.map((value) => printer.document(value)).join("---\n");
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

/** Remembers the keys and texts that it has printed, since the schemas of a release repeat most of them. */
class Printer {
  private readonly names = new Map<string, string>();
  private readonly leaves: Map<string, string>[] = [];
  private text = "";

  document(value: Json): string {
    if (!hasChildren(value)) return `${inline(value)}\n`;
    this.text = "";
    this.block(value, "", "");
    return this.text;
  }

  /** `first` stands in for the indent of the first line, which may follow a dash. */
  private block(value: Extract<Json, object>, indent: string, first: string): void {
    const inner = " ".repeat(indent.length + 2);
    let lead = first;
    if (Array.isArray(value)) {
      for (const item of value) {
        if (hasChildren(item)) this.block(item, inner, `${lead}- `);
        else this.text += `${lead}- ${this.leaf(item, inner)}`;
        lead = indent;
      }
      return;
    }
    for (const key of Object.keys(value)) {
      const item = value[key];
      if (item === undefined) continue;
      const name = this.name(key);
      this.text += lead + (name.length > LONGEST_IMPLICIT_KEY ? `? ${name}\n${indent}` : name);
      lead = indent;
      if (hasChildren(item)) {
        const itemIndent = Array.isArray(item) ? indent : inner;
        this.text += ":\n";
        this.block(item, itemIndent, itemIndent);
      } else {
        this.text += `: ${this.leaf(item, inner)}`;
      }
    }
  }

  private name(key: string): string {
    let name = this.names.get(key);
    if (name === undefined) this.names.set(key, (name = inline(key)));
    return name;
  }

  private leaf(value: Json, indent: string): string {
    if (typeof value !== "string") return leaf(value, indent);
    const atThisDepth = (this.leaves[indent.length / 2] ??= new Map<string, string>());
    let text = atThisDepth.get(value);
    if (text === undefined) atThisDepth.set(value, (text = leaf(value, indent)));
    return text;
  }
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
