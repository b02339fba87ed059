import { base64Around, base64Traces, readingsOf, type Range } from "./spellings.js";

/** A shorter line of a secret file is too likely to occur by chance. */
export const SHORTEST_FRAGMENT = 8;
/** Bounds the memory that a release of huge Secrets can take. Past it, a value is still found whole. */
const MOST_FRAGMENTS = 20_000;
const MOST_TRACES = 20_000;

/** Secret values, and where a text holds them. */
export class Secrets {
  private readonly texts = new Set<string>();
  private readonly traces = new Set<string>();

  add(value: string): void {
    const decoded = Buffer.from(value, "base64").toString();
    const forms = /[^\s -~]/.test(decoded) || decoded.trim().length < SHORTEST_FRAGMENT ? [value] : [value, decoded];
    for (const form of forms) {
      this.texts.add(form.trim());
      this.addFragments(form);
    }
    if (this.traces.size > MOST_TRACES) return;
    for (const trace of [value, value.trim()].flatMap(base64Traces)) this.traces.add(trace);
  }

  addAll(other: Secrets): void {
    for (const text of other.texts) this.texts.add(text);
    for (const trace of other.traces) this.traces.add(trace);
  }

  /** Sorted by their starts. They may overlap. */
  rangesIn(text: string): Range[] {
    if (this.texts.size === 0) return [];
    const ranges: Range[] = [];
    for (const { text: read, original } of readingsOf(text)) {
      for (const range of occurrences(this.texts, read)) ranges.push(original(range));
      for (const range of occurrences(this.traces, read, base64Around)) ranges.push(original(range));
    }
    return ranges.sort(([a], [b]) => a - b);
  }

  /** Each line of a file, and each side of a line such as `aws_secret_access_key = ...`. */
  private addFragments(text: string): void {
    for (const part of text.split(/\r?\n|\s=\s/, MOST_FRAGMENTS)) {
      if (this.texts.size > MOST_FRAGMENTS) return;
      if (part.trim().length >= SHORTEST_FRAGMENT) this.texts.add(part.trim());
    }
  }
}

function* occurrences(
  needles: ReadonlySet<string>,
  text: string,
  widen = (_: string, range: Range): Range => range,
): Generator<Range> {
  for (const needle of needles) {
    for (let at = text.indexOf(needle); at !== -1;) {
      const range = widen(text, [at, at + needle.length]);
      yield range;
      at = text.indexOf(needle, range[1]);
    }
  }
}
