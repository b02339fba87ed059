import type { Range } from "./spellings.js";

/** A shorter piece of a secret is too likely to occur by chance. */
export const SHORTEST_PIECE = 8;

/** A stretch that a text shares with one of the texts of an index. */
export interface Piece<Kind> {
  kind: Kind;
  range: Range;
  /** Without white space. */
  length: number;
  /** Whether the stretch includes the start, or the end, of the indexed text. */
  isHead: boolean;
  isTail: boolean;
}

/** Texts that repeat themselves fit in so many places that a search would take minutes. */
const STEPS_PER_CHARACTER = 50;
const SPARE_STEPS = 200_000;

const squeeze = (text: string): string => text.replace(/\s+/g, "");

function hashAt(text: string, start: number, length = SHORTEST_PIECE): number {
  let hash = 0;
  for (let at = start; at < start + length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x9e3779b1);
  return hash >>> 8;
}

/**
 * Finds what a text shares with any of many others, in time that hardly depends on how many they are. White space is
 * ignored, so that a text is found however it was wrapped or indented. Each text is sampled at its start, at its end
 * and at every eighth character between, so a head or tail of 8 characters is found, and any stretch of 15.
 */
export class PieceIndex<Kind> {
  private readonly texts: { text: string; kind: Kind }[] = [];
  /** Those too short to sample, which are only found whole. */
  private readonly short = new Map<string, Kind>();
  private readonly shortLengths = new Set<number>();
  private readonly shortStarts = new Set<number>();
  /** A hash table with chains, in typed arrays since a release may hold megabytes of Secrets. 0 ends a chain. */
  private readonly buckets: Int32Array;
  private readonly samples: Record<"next" | "text" | "offset", Int32Array>;

  constructor(kinds: ReadonlyMap<string, Kind>) {
    for (const [written, kind] of kinds) {
      const text = squeeze(written);
      if (text.length >= SHORTEST_PIECE) this.texts.push({ text, kind });
      else this.addShort(written, kind);
    }
    const size = this.texts.reduce((sum, { text }) => sum + Math.ceil(text.length / SHORTEST_PIECE), 1);
    this.buckets = new Int32Array(size);
    this.samples = { next: new Int32Array(size), text: new Int32Array(size), offset: new Int32Array(size) };
    let sample = 0;
    for (const [index, { text }] of this.texts.entries()) {
      for (let at = 0; at < text.length; at += SHORTEST_PIECE) {
        const offset = Math.min(at, text.length - SHORTEST_PIECE);
        const bucket = hashAt(text, offset) % size;
        this.samples.next[++sample] = this.buckets[bucket] ?? 0;
        this.samples.text[sample] = index;
        this.samples.offset[sample] = offset;
        this.buckets[bucket] = sample;
      }
    }
  }

  /** Undefined when the search would take too long. */
  piecesIn(text: string): Piece<Kind>[] | undefined {
    const pieces = this.stretchesOf(squeeze(text));
    if (!pieces) return undefined;
    if (pieces.length > 0) {
      const positions = new Int32Array(text.length);
      let count = 0;
      for (const { 0: word, index } of text.matchAll(/\S+/g))
        for (let at = index; at < index + word.length; at++) positions[count++] = at;
      for (const piece of pieces)
        piece.range = [positions[piece.range[0]] ?? 0, (positions[piece.range[1] - 1] ?? 0) + 1];
    }
    return this.short.size === 0 ? pieces : pieces.concat(this.shortOnesIn(text));
  }

  private addShort(text: string, kind: Kind): void {
    this.short.set(text, kind);
    this.shortLengths.add(text.length);
    this.shortStarts.add(hashAt(text, 0, 3));
  }

  private shortOnesIn(text: string): Piece<Kind>[] {
    const pieces: Piece<Kind>[] = [];
    for (let at = 0; at < text.length; at++) {
      if (!this.shortStarts.has(hashAt(text, at, 3))) continue;
      for (const length of this.shortLengths) {
        const kind = at + length <= text.length ? this.short.get(text.slice(at, at + length)) : undefined;
        if (kind) pieces.push({ kind, range: [at, at + length], length, isHead: true, isTail: true });
      }
    }
    return pieces;
  }

  private stretchesOf(text: string): Piece<Kind>[] | undefined {
    const { buckets, samples } = this;
    const pieces: Piece<Kind>[] = [];
    /** Where the last stretch ended, by the indexed text and its shift against `text`. Later samples find it again. */
    const ends = new Map<number, number>();
    let stepsLeft = SPARE_STEPS + STEPS_PER_CHARACTER * text.length;
    for (let at = 0; at + SHORTEST_PIECE <= text.length; at++) {
      for (let sample = buckets[hashAt(text, at) % buckets.length]; sample; sample = samples.next[sample]) {
        if (stepsLeft-- < 0) return undefined;
        const [index, shift] = [samples.text[sample] ?? 0, (samples.offset[sample] ?? 0) - at];
        const other = this.texts[index];
        const alignment = shift * this.texts.length + index;
        if (!other || other.text[at + shift] !== text[at] || at < (ends.get(alignment) ?? 0)) continue;
        let [start, end] = [at, at];
        while (end < text.length && text[end] === other.text[end + shift]) end++;
        if (end - at < SHORTEST_PIECE) continue;
        while (start > 0 && text[start - 1] === other.text[start - 1 + shift]) start--;
        ends.set(alignment, end);
        stepsLeft -= end - start;
        const [isHead, isTail] = [start + shift === 0, end + shift === other.text.length];
        pieces.push({ kind: other.kind, range: [start, end], length: end - start, isHead, isTail });
      }
    }
    return pieces;
  }
}
