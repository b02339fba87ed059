import { printJson } from "../manifest/json-text.js";

// A server that refuses a value may quote it in any encoding, or in one inside another. Listing every spelling of a
// secret has no end, so the text is decoded instead, and the secret is looked for in each reading of it.

/** From `start` up to `end`. */
export type Range = [start: number, end: number];

/** One way to read a text. */
export interface Reading {
  text: string;
  /** The stretch of the original text that a stretch of this reading came from. */
  original: (range: Range) => Range;
}

interface Encoding {
  /** Matches one escaped character. */
  escape: RegExp;
  decode: (escape: string) => string;
}

const HEX = "[\\da-fA-F]";

/** One character of UTF-8, whose bytes are each written as `prefix` and two hexadecimal digits. */
function utf8Bytes(prefix: string): string {
  const next = `(?:${prefix}[89abAB]${HEX})`;
  return `${prefix}(?:[0-7]${HEX}|[cdCD]${HEX}${next}|[eE]${HEX}${next}{2}|[fF][0-4]${next}{3})`;
}

const fromBytes = (escape: string): string => Buffer.from(escape.replace(/%|\\x/g, ""), "hex").toString();
const fromCode = (code: number): string => (code <= 0x10ffff ? String.fromCodePoint(code) : "");

const CONTROLS: Record<string, string> = { a: "\x07", b: "\b", e: "\x1b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };
const ENTITIES: Record<string, string> = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'" };

const ENCODINGS: Encoding[] = [
  // JSON, Go's %q and YAML's double quotes.
  {
    escape: new RegExp(`${utf8Bytes("\\\\x")}|\\\\U${HEX}{8}|\\\\u${HEX}{4}|\\\\.`, "gs"),
    decode: (escape) => {
      if (escape.length === 2) return CONTROLS[escape.charAt(1)] ?? escape.charAt(1);
      return escape.startsWith("\\x") ? fromBytes(escape) : fromCode(parseInt(escape.slice(2), 16));
    },
  },
  // A URL's path, and its query, where "+" is a space.
  { escape: new RegExp(utf8Bytes("%"), "g"), decode: fromBytes },
  { escape: new RegExp(`${utf8Bytes("%")}|\\+`, "g"), decode: (escape) => (escape === "+" ? " " : fromBytes(escape)) },
  // A line that was wrapped in the middle of such an escape.
  { escape: /(?<=%[\da-fA-F]?)\s+(?=[\da-fA-F])/g, decode: () => "" },
  // The error page of a proxy.
  {
    escape: /&(?:amp|lt|gt|quot|apos|#\d{1,7}|#x[\da-fA-F]{1,6});/g,
    decode: (escape) => ENTITIES[escape] ?? fromCode(Number(`0${escape.slice(2, -1)}`)),
  },
  // YAML's single quotes.
  { escape: /''/g, decode: () => "'" },
];

/** As in the JSON of an object, inside Go's %q, inside a JSON reply. */
const MOST_LAYERS = 3;

/** The text itself, and each different text that removing encodings makes of it. */
export function* readingsOf(text: string): Generator<Reading> {
  const seen = new Set([text]);
  function* descend(reading: Reading, layers: number): Generator<Reading> {
    yield reading;
    if (layers === MOST_LAYERS) return;
    const further = ENCODINGS.flatMap((encoding) => {
      const next = decoded(reading, encoding);
      return next && !seen.has(next.text) && seen.add(next.text) ? [next] : [];
    });
    for (const next of further) yield* descend(next, layers + 1);
  }
  yield* descend({ text, original: (range) => range }, 0);
}

function decoded(outer: Reading, { escape, decode }: Encoding): Reading | undefined {
  if (outer.text.search(escape) === -1) return undefined;
  // Positions are worked out only once a secret is found, which is rare.
  let shifts: { from: number; by: number }[] | undefined;
  function positionBefore(position: number): number {
    let removed = 0;
    shifts ??= Array.from(outer.text.matchAll(escape), ({ 0: written, index }) => ({
      from: index - removed,
      by: (removed += written.length - decode(written).length),
    }));
    let [low, high] = [0, shifts.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((shifts[middle]?.from ?? 0) < position) low = middle + 1;
      else high = middle;
    }
    return position + (shifts[low - 1]?.by ?? 0);
  }
  return {
    text: outer.text.replace(escape, (written) => decode(written)),
    original: ([start, end]) => outer.original([positionBefore(start), positionBefore(end)]),
  };
}

const SHORTEST_TRACE = 6;

/**
 * Texts that are part of any base64 that holds the value. Three bytes make four characters, so the value is spelt in
 * three ways, by where it starts, and the characters at its ends depend on its neighbours.
 */
export function base64Traces(value: string): string[] {
  const sample = value.replace(/[\ud800-\udbff]$/, "");
  const json = printJson(sample).slice(1, -1);
  const goJson = json.replace(/[<>&]/g, (character) => `\\u00${character.charCodeAt(0).toString(16)}`);
  const traces = [...new Set([sample, json, goJson])].flatMap((spelling) =>
    [0, 1, 2].map((shift) => {
      const bytes = Buffer.from(" ".repeat(shift) + spelling);
      return bytes.toString("base64").slice(Math.ceil((shift * 4) / 3), Math.floor((bytes.length * 4) / 3));
    }),
  );
  const alone = Buffer.from(value).toString("base64").replace(/=+$/, "");
  const standard = [alone, ...traces.filter((trace) => trace.length >= SHORTEST_TRACE)];
  return [...new Set(standard.flatMap((trace) => [trace, trace.replaceAll("+", "-").replaceAll("/", "_")]))];
}

/** The whole run of base64 characters around a range. */
export function base64Around(text: string, [start, end]: Range): Range {
  const isBase64 = (at: number): boolean => /[\w+/-]/.test(text.charAt(at));
  let [from, to] = [start, end];
  while (isBase64(from - 1)) from--;
  while (isBase64(to) || text[to] === "=") to++;
  return [from, to];
}
