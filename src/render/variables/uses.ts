import type { KubeObject } from "../../manifest/object.js";
import { getAt, scalarText, type IndexPath } from "../../manifest/path.js";
import { locateValues } from "../../manifest/yaml/locate.js";
import { documentsOf, YamlError, type YamlDocument } from "../../manifest/yaml/read.js";
import type { Span, ValueOrigin } from "./substitution.js";

/** A value that a variable fills, wholly or in part. */
export interface VariableUse extends ValueOrigin {
  path: IndexPath;
  /** The `--name=` that the value starts with in the file itself. */
  flag: string | undefined;
}

/** The line number is that of a text which the user never sees, so the variable on it is the better clue. */
export function* documentsBlamingVariables(text: string, spans: readonly Span[]): Generator<YamlDocument> {
  try {
    yield* documentsOf(text);
  } catch (error) {
    if (!(error instanceof YamlError)) throw error;
    const endOfLine = (line: number): number => text.split("\n", Math.max(0, line)).join("\n").length;
    const [from, to] = [endOfLine(error.line - 2), endOfLine(error.line)];
    const suspect = spans.findLast(({ start, end, origin }) => origin.isSet && start <= to && end > from);
    if (suspect) error.message += `; check the value of variable ${suspect.origin.name}, which stands there`;
    throw error;
  }
}

/** Where in a document the variables ended up. `text` is the whole file, which `spans` count in. */
export function traceVariables(
  document: YamlDocument,
  text: string,
  spans: readonly Span[],
): { uses: VariableUse[]; reshapedSecrets: string[] } {
  const filled = filledValues(document, spans);
  return {
    uses: filled.flatMap((value) => variableUses(value, document)),
    reshapedSecrets: filled.flatMap((value) => reshapedSecret(value, document, text)),
  };
}

/** A scalar, and the variables that have a part in it. */
interface FilledValue {
  path: IndexPath;
  start: number;
  spans: Span[];
}

function filledValues(document: YamlDocument, spans: readonly Span[]): FilledValue[] {
  const inside = spans.filter(
    ({ start, end }) => end >= document.offset && start < document.offset + document.source.length,
  );
  if (inside.length === 0) return [];
  return locateValues(document).flatMap(({ path, scalar }) => {
    const overlapping = scalar ? inside.filter(({ start, end }) => start <= scalar.end && end >= scalar.start) : [];
    return scalar && overlapping.length > 0 ? [{ path, start: scalar.start, spans: overlapping }] : [];
  });
}

function variableUses({ path, start, spans }: FilledValue, { source, offset }: YamlDocument): VariableUse[] {
  const lead = source.slice(start - offset, (spans[0]?.start ?? start) - offset);
  const flag = /^["']?(--?[\w.-]+=)/.exec(lead)?.[1];
  return spans.map(({ origin }) => ({ ...origin, path, flag }));
}

/** YAML unquotes, unescapes, splits and cuts what is put into it, and a mask cannot know a secret in its new shape. */
function reshapedSecret({ path, spans }: FilledValue, document: YamlDocument, text: string): string[] {
  const parsed = scalarText(getAt(document.value, path) ?? "");
  const isReshaped = spans.some(
    ({ start, end, origin }) => origin.isSecret && !parsed.includes(text.slice(start, end).trim()),
  );
  return isReshaped ? [parsed] : [];
}

/** The paths of an item of a List start with its place in the List. */
export function usesIn(object: KubeObject, document: YamlDocument, uses: VariableUse[]): VariableUse[] {
  return uses.flatMap((use) => {
    const depth = use.path.findIndex((_, length) => getAt(document.value, use.path.slice(0, length)) === object);
    return depth === -1 ? [] : [{ ...use, path: use.path.slice(depth) }];
  });
}
