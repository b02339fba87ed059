import { put, type Json, type JsonMap } from "../json.js";
import { detach } from "./detach.js";
import { resolvePlain, type Scalar } from "./scalar.js";

// Releases are megabytes of machine-written block YAML, and js-yaml's parser alone would take longer over them than
// kustomize takes for a whole build. This reads that one style a line at a time, and declines everything else.

const UNUSUAL_CHARACTER = /[^\t\n -~\xa0-\u2027\u202a-\ud7ff\ue000-\ufefe]/;
const KEY = /[A-Za-z_$][\w./$-]{0,200}:(?: +|(?=\n))/y;
const DASH = /-(?: |(?=\n))/y;
const PLAIN_START = /^(?:[^-?:,[\]{}#&*!|>'"%@`\s]|-\S)/;
const NOT_SIMPLY_PLAIN = /:[ \n]| #|\t/;
const LITERAL_HEADER = /^\|(-?)\n( +)\S/;
const SIMPLY_QUOTED = /^(?:"[^"\\\n]*"|'[^'\n]*')\n$/;
/** Double quotes, with JSON's common escapes, `\ `, and single line breaks that each stand for a space. */
const FOLDED_JSON_STRING = /^"(?:[^"\\\n\t]|\\[\\"nt ]|(?<! )\n +(?![ \n]))*"\n$/;
const SELF_CONTAINED = /^(?:["']|[|>][-+]?\n)/;
const DEEPEST = 100;

/** Values by their text. The versions of a CRD repeat most descriptions, which are then read and kept only once. */
export type Scalars = Map<string, Scalar>;

class Declined extends Error {}

const patterns = new Map<number, { extent: RegExp; underIndented: RegExp }>();

function patternsFor(indent: number): { extent: RegExp; underIndented: RegExp } {
  if (indent > 4 * DEEPEST) throw new Declined();
  const known = patterns.get(indent) ?? {
    extent: new RegExp(`.*\\n(?: {${indent + 1}}.*\\n| *\\n)*`, "y"),
    underIndented: new RegExp(`\\n(?! {${indent}}|\\n|$)`),
  };
  patterns.set(indent, known);
  return known;
}

/**
 * The document, or undefined where it needs a full parser. That includes every invalid one, so there are no error
 * messages here. `readFully` is given the odd scalar that is not worth a rule, as a document of one key.
 * `scalars` may be shared by the documents of a file.
 */
export function readBlockYaml(
  source: string,
  readFully: (source: string) => Json,
  scalars: Scalars = new Map(),
): Json | undefined {
  if (!source.endsWith("\n") || UNUSUAL_CHARACTER.test(source)) return undefined;
  try {
    return new BlockReader(source, readFully, scalars).document();
  } catch {
    return undefined;
  }
}

class BlockReader {
  private at = 0;
  /** The column of `at`, which is where the next node starts; -1 at the end. */
  private indent = 0;

  constructor(
    private readonly source: string,
    private readonly readFully: (source: string) => Json,
    private readonly scalars: Scalars,
  ) {}

  document(): Json {
    this.nextLine(this.source.startsWith("---\n") ? 4 : 0);
    if (this.indent !== 0) throw new Declined();
    const root = this.collection(0);
    if (this.at < this.source.length) throw new Declined();
    return root;
  }

  private nextLine(from: number): void {
    const { source } = this;
    for (let start = from; start < source.length; start = source.indexOf("\n", this.at) + 1) {
      let at = start;
      while (source.charCodeAt(at) === 32) at++;
      this.at = at;
      this.indent = at - start;
      if (source[at] !== "\n" && source[at] !== "#") return;
    }
    this.at = source.length;
    this.indent = -1;
  }

  /** Where a match at `at` ends, or 0. */
  private endOf(pattern: RegExp): number {
    pattern.lastIndex = this.at;
    return pattern.test(this.source) ? pattern.lastIndex : 0;
  }

  private collection(level: number): Json {
    if (level > DEEPEST) throw new Declined();
    const { indent } = this;
    const collection = this.endOf(DASH) ? this.list(indent, level + 1) : this.map(indent, level + 1);
    if (this.indent > indent) throw new Declined();
    return collection;
  }

  private list(indent: number, level: number): Json[] {
    const list: Json[] = [];
    for (let end; this.indent === indent && (end = this.endOf(DASH));) {
      this.at = end;
      this.indent += 2;
      list.push(this.endOf(KEY) || this.endOf(DASH) ? this.collection(level) : this.value(indent, level, false));
    }
    return list;
  }

  private map(indent: number, level: number): JsonMap {
    const map: JsonMap = {};
    while (this.indent === indent) {
      const end = this.endOf(KEY);
      if (!end) throw new Declined();
      const key = this.source.slice(this.at, this.source.indexOf(":", this.at));
      if (key.length <= 5 && resolvePlain(key) !== key) throw new Declined();
      this.at = end;
      put(map, key, this.value(indent, level, true));
    }
    return map;
  }

  /** What follows a key or dash in column `indent`. */
  private value(indent: number, level: number, isInMap: boolean): Json {
    const start = this.at;
    if (this.source[start] === "\n") {
      this.nextLine(start + 1);
      const isNested = this.indent > indent || (isInMap && this.indent === indent && this.endOf(DASH));
      return isNested ? this.collection(level) : null;
    }
    const end = this.endOf(patternsFor(indent).extent);
    const text = this.source.slice(start, end);
    this.nextLine(end);
    const known = this.scalars.get(text);
    if (known !== undefined) return known;
    const isPlain = PLAIN_START.test(text);
    const read = isPlain ? plain(text) : (literal(text, indent) ?? simple(text));
    if (typeof read === "object") return read;
    if (read !== undefined) {
      const value = typeof read === "string" ? detach(read) : read;
      this.scalars.set(text, value);
      return value;
    }
    if (!isPlain && !SELF_CONTAINED.test(text)) throw new Declined();
    return (this.readFully(detach(`${" ".repeat(indent)}k: ${text}`)) as JsonMap).k ?? null;
  }
}

function withoutLastNewlines(text: string): string {
  let end = text.length;
  while (text[end - 1] === "\n") end--;
  return text.slice(0, end);
}

function plain(text: string): Json | undefined {
  if (NOT_SIMPLY_PLAIN.test(text) || text.includes(" \n")) return undefined;
  const lines = withoutLastNewlines(text);
  if (lines.includes("\n")) return lines.includes("\n\n") ? undefined : lines.replace(/\n +/g, " ");
  const value = resolvePlain(lines);
  return Number.isNaN(value) ? undefined : value;
}

function literal(text: string, indent: number): string | undefined {
  const header = LITERAL_HEADER.exec(text);
  const margin = header?.[2] ?? "";
  if (!header || margin.length <= indent || patternsFor(margin.length).underIndented.test(text)) return undefined;
  const body = withoutLastNewlines(text.slice(header[0].length - 1).replaceAll(`\n${margin}`, "\n"));
  return header[1] ? body : `${body}\n`;
}

function simple(text: string): Json | undefined {
  if (text === "{}\n" || text === "[]\n") return text === "{}\n" ? {} : [];
  if (SIMPLY_QUOTED.test(text)) return text.slice(1, -2);
  if (!FOLDED_JSON_STRING.test(text)) return undefined;
  return JSON.parse(text.replace(/\n +|\\ |(\\\\)/g, (_, backslash?: string) => backslash ?? " ")) as string;
}
