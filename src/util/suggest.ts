import type * as Levenshtein from "fastest-levenshtein";
import { lazyModule } from "./lazy.js";
import { spend } from "./work.js";

const levenshtein = lazyModule<typeof Levenshtein>("fastest-levenshtein");

const lettersOf = (word: string): string => [...word.toLowerCase()].sort().join("");

/** Two edits leave too little of a word of three letters to know it by, unless they only reorder its letters. */
function isRecognizable(word: string, candidate: string, distance: number): boolean {
  return distance < word.length && (word.length > 3 || distance < 2 || lettersOf(word) === lettersOf(candidate));
}

/** The candidate that `word` is most likely a misspelling of, if any is close. */
export function nearest(
  word: string,
  candidates: Iterable<string>,
  mostEdits = Math.max(2, Math.floor(word.length / 3)),
): string | undefined {
  let best: string | undefined;
  let bestDistance = mostEdits + 1;
  for (const candidate of candidates) {
    spend(2);
    // Each missing character is an edit, so most candidates need no comparison.
    if (Math.abs(word.length - candidate.length) >= bestDistance) continue;
    spend(10 + Math.ceil(word.length / 32) * candidate.length);
    const distance = levenshtein().distance(word.toLowerCase(), candidate.toLowerCase());
    if (distance < bestDistance && isRecognizable(word, candidate, distance))
      [best, bestDistance] = [candidate, distance];
  }
  return best;
}

/** A clause to end a message with, or nothing. */
export function didYouMean(word: string, candidates: Iterable<string>): string {
  const match = nearest(word, candidates);
  return match === undefined ? "" : `; did you mean ${JSON.stringify(match)}?`;
}

/** A suggestion or, failing that, the whole choice. */
export function suggestOneOf(word: string, candidates: readonly string[]): string {
  return didYouMean(word, candidates) || `; use one of ${candidates.join(", ")}`;
}
