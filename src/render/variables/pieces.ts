import { splitAtMarkers, YamlError } from "../../manifest/yaml/read.js";
import type { Substituted } from "./spans.js";
import type { Token } from "./syntax.js";

/** One or more whole documents of a file, after substitution. */
export interface Piece extends Substituted {
  linesBefore: () => number;
}

interface Stretch {
  start: number;
  end: number;
  tokens: Token[];
}

/** Cuts a file into the documents that hold tokens, and the runs of documents between them. */
export function stretchesOf(text: string, tokens: readonly Token[]): Stretch[] {
  const stretches: Stretch[] = [];
  let next = 0;
  for (const { offset: start, source } of splitAtMarkers(text)) {
    const end = start + source.length;
    const first = next;
    while ((tokens[next]?.start ?? Infinity) < end) next++;
    const last = stretches.at(-1);
    // A form's default may hold a document marker.
    const isInsideForm = (tokens[first - 1]?.end ?? 0) > start;
    if (last && (isInsideForm || (last.tokens.length === 0 && next === first))) {
      last.end = end;
      for (const token of tokens.slice(first, next)) last.tokens.push(token);
    } else {
      stretches.push({ start, end, tokens: tokens.slice(first, next) });
    }
  }
  return stretches;
}

/** Runs `action`, and makes the line of a YamlError count from the start of the whole file. */
export function inPiece<T>({ linesBefore }: Piece, action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw error instanceof YamlError ? new YamlError(error.line + linesBefore(), error.reason) : error;
  }
}
