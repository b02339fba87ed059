import { PieceIndex, SHORTEST_PIECE, type Piece } from "./pieces.js";
import { base64Around, base64Traces, readingsOf, type Range } from "./spellings.js";

/** Hiding these would garble every message, and tell nobody anything. Every other value is a secret, whoever holds it. */
export const HARMLESS = /^(?:true|false|yes|no|on|off|\d{1,3}|.{0,2})$/i;

/** These bound the memory that a release of huge Secrets can take. Past them, a value is still found as it is written. */
const MOST_LINES = 20_000;
const MOST_ENCODED_CHARACTERS = 200_000;

/** A `line` of a secret file is mostly ordinary words, so its head or its tail alone tells nothing. */
type Form = "value" | "line" | "base64";

/** Secret values, and where a text holds them or a piece of them. */
export class Secrets {
  private readonly values = new Set<string>();
  private index: PieceIndex<Form> | undefined;

  add(value: string): void {
    if (HARMLESS.test(value.trim()) || this.values.has(value)) return;
    this.values.add(value);
    this.index = undefined;
  }

  addAll(other: Secrets): void {
    for (const value of other.values) this.add(value);
  }

  /** Sorted by their starts. They may overlap. */
  rangesIn(text: string): Range[] {
    if (this.values.size === 0) return [];
    this.index ??= new PieceIndex(formsOf(this.values));
    const ranges: Range[] = [];
    for (const { text: read, original } of readingsOf(text)) {
      const pieces = this.index.piecesIn(read);
      if (!pieces) return [[0, text.length]];
      let hiddenUpTo = 0;
      for (const piece of pieces) {
        if (piece.kind === "base64" && piece.range[1] <= hiddenUpTo) continue;
        const range = secretPart(piece, read);
        if (range && piece.kind === "base64") hiddenUpTo = range[1];
        if (range) ranges.push(original(range));
      }
    }
    return ranges.sort(([a], [b]) => a - b);
  }
}

/** Each value as it is and decoded, the lines of both, and the value in base64. */
function formsOf(values: ReadonlySet<string>): Map<string, Form> {
  const forms = new Map<string, Form>();
  let [lines, encoded] = [0, 0];
  for (const value of [...values].sort((a, b) => a.length - b.length)) {
    const decoded = Buffer.from(value, "base64").toString();
    const isBase64 = !/[^\s -~]/.test(decoded) && decoded.trim().length >= SHORTEST_PIECE;
    for (const text of isBase64 ? [value, decoded] : [value]) {
      // Both sides of a line such as `aws_secret_access_key = ...` count as lines.
      for (const part of text.split(/\r?\n|\s=\s/, MOST_LINES - lines)) {
        const line = part.trim();
        if (line.length >= SHORTEST_PIECE && !forms.has(line)) forms.set(line, /\s/.test(line) ? "line" : "value");
        if (part !== text) lines++;
      }
      forms.set(text.trim(), "value");
    }
    const sample = value.slice(0, MOST_ENCODED_CHARACTERS - encoded);
    encoded += sample.length;
    if (!sample) continue;
    for (const trace of [sample, sample.trim()].flatMap(base64Traces))
      if (!forms.has(trace)) forms.set(trace, "base64");
  }
  return forms;
}

const CUT_BEFORE = /(?:^|[\r\n]|\.\.\.|…|[:|] )[ \t"']*$/;
const CUT_AFTER = /^[ \t"']*(?:$|[\r\n|]|\.\.\.|…)/;
const BETWEEN_WORDS = /[\s"'`,;:=|()[\]{}<>…\\]/;

/**
 * What to hide of a piece. Secrets share text with ordinary messages, such as "https://", so a part of one counts only
 * where it looks cut: a head or a tail at the edge of a line, or whole words of twice the shortest length.
 */
function secretPart({ kind, range, length, isHead, isTail }: Piece<Form>, text: string): Range | undefined {
  const isLong = length >= 2 * SHORTEST_PIECE;
  let [start, end] = range;
  const isCutHead = isHead && CUT_AFTER.test(text.slice(end, end + 16));
  const isCutTail = isTail && CUT_BEFORE.test(text.slice(Math.max(0, start - 16), start));
  const isSure = (isHead && isTail) || (kind !== "line" && (isCutHead || isCutTail));
  if (kind === "base64") return isSure || isLong ? base64Around(text, range) : undefined;
  if (isSure) return range;
  if (!isLong) return undefined;
  // A long run of digits and letters is part of a key, and no word, whatever stands beside it.
  const runs = text.slice(start, end).match(/[A-Za-z\d+/]{16,}/g) ?? [];
  if (runs.some((run) => /\d[A-Z]|[A-Z]\d|[A-Z]{2}[a-z][A-Z]|^[a-f\d]+$/.test(run))) return range;
  while (!isHead && start < end && !isBetweenWords(text, start - 1)) start++;
  while (!isTail && start < end && !isBetweenWords(text, end)) end--;
  return end - start >= 2 * SHORTEST_PIECE ? [start, end] : undefined;
}

function isBetweenWords(text: string, at: number): boolean {
  const character = text[at] ?? " ";
  return (
    BETWEEN_WORDS.test(character) || (character === "." && (text[at - 1] === "." || !/\w/.test(text[at + 1] ?? "")))
  );
}
