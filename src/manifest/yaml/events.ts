import { getScalarValue, parseEvents, SCALAR_STYLE, YAMLException, type Event, type ScalarEvent } from "js-yaml";
import { MAX_DEPTH } from "../limits.js";
import { spend } from "../../util/work.js";

// js-yaml follows YAML 1.2, and Kubernetes' parser is laxer in three ways: it ignores indentation inside quotes and
// brackets, takes a "#" right after one of them for a comment, and knows the escape \'. Where js-yaml stops at one of
// these, a copy of the text is mended and parsed again.

/** A syntax error. The reason never quotes the input, which may hold a secret. */
export class YamlSyntaxError extends Error {
  constructor(
    readonly offset: number,
    readonly reason: string,
  ) {
    super(reason);
  }
}

/** How many characters the further attempts may parse in all. Each mended place costs one attempt. */
const MOST_REPARSED = 16_000_000;
const OFFSET_FIELDS = ["start", "valueStart", "valueEnd", "anchorStart", "anchorEnd", "tagStart", "tagEnd"];

/** js-yaml's errors have no codes, and their wording may change. So each is known by what it says of a sample. */
const SAMPLES = {
  escape: [String.raw`"\'"`],
  indentation: ["a:\n  b: [c,\nd]"],
  "open quote": ['"a', "'a"],
  depth: ["[".repeat(MAX_DEPTH + 8)],
};

export function isAbout({ reason }: YamlSyntaxError, subject: keyof typeof SAMPLES): boolean {
  return SAMPLES[subject].map(attempt).some((result) => !Array.isArray(result) && result.reason === reason);
}

function attempt(text: string): Event[] | YamlSyntaxError {
  try {
    // js-yaml counts scalars and the document as levels; the Composer applies the exact limit.
    return parseEvents(text, { maxDepth: MAX_DEPTH + 4 });
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    return new YamlSyntaxError(error.mark?.position ?? 0, error.reason);
  }
}

/** The events of a text. Their offsets, and that of a YamlSyntaxError, count in the text as it was given. */
export function eventsOf(source: string): Event[] {
  const copy = new MendedCopy(source);
  for (;;) {
    const result = copy.parse();
    if (Array.isArray(result)) return copy.withOriginalOffsets(result);
    if (copy.isExhausted || !copy.mend(result)) throw copy.explain(result);
  }
}

export function textOf(source: string, event: ScalarEvent): string {
  const written = event.style === SCALAR_STYLE.DOUBLE_QUOTED ? source.slice(event.valueStart, event.valueEnd) : "";
  if (!written.includes("\\'")) return getScalarValue(source, event);
  const standard = written.replace(/\\(.)/gs, (escape, character) => (character === "'" ? "'" : escape));
  return getScalarValue(standard, { ...event, valueStart: 0, valueEnd: standard.length });
}

class MendedCopy {
  /** In ascending order. `at` counts in the copy. */
  private readonly insertions: { at: number; length: number }[] = [];
  private parsed: number;

  constructor(private text: string) {
    this.parsed = -text.length;
  }

  get isExhausted(): boolean {
    return this.parsed > MOST_REPARSED;
  }

  parse(end = this.text.length): Event[] | YamlSyntaxError {
    this.parsed += end;
    if (this.parsed > 0) spend(3 * end);
    return attempt(this.text.slice(0, end));
  }

  /** Returns whether the error was one that Kubernetes does not make. */
  mend(error: YamlSyntaxError): boolean {
    const { offset } = error;
    const { text } = this;
    if (offset >= text.length) return false;
    if (text[offset] === "'" && isAbout(error, "escape")) return this.overwrite(offset, '"');
    if (text[offset] === "#" && /\S/.test(text[offset - 1] ?? "")) return this.insertSpaces(offset, 1);
    if (!isAbout(error, "indentation")) return false;
    const lineStart = this.lineStart(offset);
    const before = text.slice(lineStart, offset);
    // js-yaml takes a tab further along the line for indentation too.
    if (before.includes("\t")) return this.overwrite(lineStart, before.replaceAll("\t", " "));
    if (before.trim() !== "" || /^(?:---|\.\.\.)\s/.test(text.slice(lineStart, lineStart + 4))) return false;
    // The parser does not say how much is missing, and too much does no harm. So each attempt doubles it.
    return this.insertSpaces(lineStart, Math.max(32, before.length));
  }

  /** A quote or bracket that is left open fails far from its cause, so the error is moved to where it opens. */
  explain({ offset, reason }: YamlSyntaxError): YamlSyntaxError {
    const linesBefore = this.parse(this.text.slice(0, this.lineStart(offset)).trimEnd().length);
    const open = Array.isArray(linesBefore) ? undefined : linesBefore;
    const isLeftOpen =
      offset >= this.text.length || (this.insertions.length > 0 && open && isAbout(open, "open quote"));
    const opening = open && isLeftOpen ? this.lastWholeLines(offset) : undefined;
    if (opening === undefined) return new YamlSyntaxError(this.originalOffset(offset), reason);
    return new YamlSyntaxError(
      this.originalOffset(opening),
      "a quote or bracket that opens on this line is not closed",
    );
  }

  withOriginalOffsets(events: Event[]): Event[] {
    if (this.insertions.length === 0) return events;
    for (const event of events as unknown as Record<string, number>[]) {
      for (const field of OFFSET_FIELDS)
        if (event[field] !== undefined) event[field] = this.originalOffset(event[field]);
    }
    return events;
  }

  /** Where the longest run of lines before `offset` ends that is valid on its own. */
  private lastWholeLines(offset: number): number | undefined {
    for (let end = this.lineStart(offset); !this.isExhausted; end = this.lineStart(end - 1)) {
      if (end === 0 || Array.isArray(this.parse(end))) return end;
    }
    return undefined;
  }

  private lineStart(offset: number): number {
    let at = offset;
    while (at > 0 && this.text[at - 1] !== "\n" && this.text[at - 1] !== "\r") at--;
    return at;
  }

  private overwrite(at: number, replacement: string): true {
    this.text = this.text.slice(0, at) + replacement + this.text.slice(at + replacement.length);
    return true;
  }

  private insertSpaces(at: number, length: number): true {
    this.text = this.text.slice(0, at) + " ".repeat(length) + this.text.slice(at);
    const last = this.insertions.at(-1);
    if (last?.at === at) last.length += length;
    else this.insertions.push({ at, length });
    return true;
  }

  private originalOffset(offset: number): number {
    let inserted = 0;
    for (const { at, length } of this.insertions) {
      if (at >= offset) break;
      inserted += Math.min(length, offset - at);
    }
    return offset - inserted;
  }
}
