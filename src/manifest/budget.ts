import { COMMAND_LIMITS, countUpTo, fileTooLarge, tooMany, type Extent } from "./limits.js";

type Size = Pick<Extent, "bytes" | "values">;

/** Each entry or element has such a mark before it. Those in strings count too, since nothing is parsed yet. */
const VALUE_MARK = /[,[{]|[-:?]\s/;

/** Counts what has been read, and throws at the first limit that is passed. */
export class Budget {
  private readonly total: Size = { bytes: 0, values: 0 };
  private document: Size = { bytes: 0, values: 0 };
  private objects = 0;

  constructor(private readonly limits = COMMAND_LIMITS) {}

  /** Call before any of the text is parsed. */
  spendOnText(text: string): void {
    this.total.bytes += Buffer.byteLength(text);
    this.checkTotal();
    this.total.values += countUpTo(this.limits.values, VALUE_MARK, text);
    this.checkTotal();
  }

  /** `source` is part of a text that was already spent on. */
  startDocument(source: string): void {
    this.document = { bytes: source.length, values: countUpTo(this.limits.documentValues, VALUE_MARK, source) };
    this.checkDocument();
  }

  spendOnAlias({ bytes, values }: Size): void {
    for (const size of [this.total, this.document]) {
      size.bytes += bytes;
      size.values += values;
    }
    this.checkTotal("after alias expansion");
    this.checkDocument(" after alias expansion");
  }

  spendOnObjects(count: number): void {
    this.objects += count;
    if (this.objects > this.limits.objects) throw tooMany("objects", this.limits.objects);
  }

  private checkTotal(when = ""): void {
    const { bytes, values } = this.limits;
    if (this.total.bytes > bytes) throw fileTooLarge(when, bytes);
    if (this.total.values > values) throw tooMany("values", values, when);
  }

  private checkDocument(when = ""): void {
    const { documentBytes, documentValues } = this.limits;
    if (this.document.bytes > documentBytes) throw fileTooLarge(`for one document${when}`, documentBytes);
    if (this.document.values > documentValues) throw tooMany("values", documentValues, `in one document${when}`);
  }
}
