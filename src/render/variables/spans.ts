import { detach } from "../../manifest/yaml/detach.js";
import { locateScalars, type Location } from "../../manifest/yaml/locate.js";
import type { Chunk } from "../../manifest/yaml/read.js";

/** Where the text of one `${...}` came from. */
export interface ValueOrigin {
  name: string;
  /** False when the variable is unset or empty, so that any text came from the file. */
  isSet: boolean;
  /** Whether this variable, or one inside its form, has a value from the config Secret. */
  isSecret: boolean;
  /** Whether values were used, and all of them came from `spec.variables`. */
  isPublic: boolean;
  /** Whether it is one of the variables that describe the Provider to a policy's manifests. */
  isGiven?: boolean;
  /** Whether the text is a placeholder, so that no check may depend on it. */
  isPlaceholder: boolean;
  /** How YAML changed the value on the way to its field, where that may not be meant. */
  alteration?: "spaces" | "line break" | "escapes";
}

/** Where a form's value stands in the substituted text. */
export interface Span {
  origin: ValueOrigin;
  start: number;
  end: number;
  /** Whether the text is the user's value alone. A default or a replacement may bring YAML of the release's own. */
  isValueOnly: boolean;
  /** The value, while the text holds a token in its place. */
  literal?: string;
}

/** A file after substitution. The spans are in order. */
export interface Substituted {
  text: string;
  spans: Span[];
}

/** The spans that touch the stretch from `start` to `end`. */
export function spansAt(spans: readonly Span[], start: number, end: number): Span[] {
  let [low, high] = [0, spans.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((spans[middle]?.end ?? 0) < start) low = middle + 1;
    else high = middle;
  }
  while ((spans[high]?.start ?? Infinity) <= end) high++;
  return spans.slice(low, high);
}

/** A scalar, and the variables that have a part in it. */
export interface FilledValue extends Required<Omit<Location, "isBlank">> {
  spans: Span[];
}

export function filledValues(chunk: Chunk, spans: readonly Span[]): FilledValue[] {
  const inside = spansAt(spans, chunk.offset, chunk.offset + chunk.source.length - 1);
  if (inside.length === 0) return [];
  const isFilled = (start: number, end: number): boolean => spansAt(inside, start, end).length > 0;
  // The paths outlive the file's text, and their keys are cut from the source.
  return locateScalars({ ...chunk, source: detach(chunk.source) }, isFilled).flatMap(
    ({ scalar, isBlank, ...location }) => {
      // Text next to a blank value belongs to a comment or to the next line.
      const own = scalar
        ? spansAt(inside, scalar.start, scalar.end).filter(({ start, end }) => !isBlank || start === end)
        : [];
      return scalar && own.length > 0 ? [{ ...location, scalar, spans: own }] : [];
    },
  );
}
