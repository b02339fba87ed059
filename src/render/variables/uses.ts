import type { Budget } from "../../manifest/budget.js";
import type { Json } from "../../manifest/json.js";
import type { KubeObject } from "../../manifest/object.js";
import { childOf, getAt, scalarText, type IndexPath } from "../../manifest/path.js";
import { flagName } from "../../manifest/workload.js";
import { detach } from "../../manifest/yaml/detach.js";
import { documentsOf, YamlError, type YamlDocument } from "../../manifest/yaml/read.js";
import { lineAt } from "../../util/text.js";
import { filledValues, spansAt, type FilledValue, type Substituted, type ValueOrigin } from "./spans.js";
import { restoreValues } from "./whole-values.js";

/** A value that a variable fills, wholly or in part. */
export interface VariableUse extends ValueOrigin {
  path: IndexPath;
  /** The `--name=` that the value starts with in the file itself. */
  flag: string | undefined;
  /** The `name=` or `name: ` that stands right before the variable, inside the value. */
  key: string | undefined;
}

/** The documents with their values in place. A syntax error names any variable that stands at its line. */
export function* documentsWithValues(file: Substituted, budget: Budget): Generator<YamlDocument> {
  try {
    for (const document of documentsOf(file.text, budget)) {
      const inside = spansAt(file.spans, document.offset, document.offset + document.source.length);
      const hasTokens = inside.some(({ literal }) => literal !== undefined);
      yield hasTokens ? { ...document, value: restoreValues(document.value, file.spans) } : document;
    }
  } catch (error) {
    throw error instanceof YamlError ? blameVariable(error, file) : error;
  }
}

/** Values of several lines have moved the error's line away from the one in the file. */
function blameVariable({ line, reason }: YamlError, { text, spans }: Substituted): YamlError {
  const [from, to] = [startOfLine(text, line - 1), startOfLine(text, line + 1) - 1];
  const suspect = spansAt(spans, from, to).findLast(({ origin, literal }) => origin.isSet && literal === undefined);
  const lineStart = startOfLine(text, line);
  const addedLines = spansAt(spans, 0, lineStart).reduce(
    (sum, { start, end }) => sum + lineAt(text.slice(start, Math.min(end, lineStart)), Infinity) - 1,
    0,
  );
  const hint = suspect ? `; check the value of variable ${suspect.origin.name}, which stands there` : "";
  return new YamlError(line - addedLines, reason + hint);
}

function startOfLine(text: string, line: number): number {
  let start = 0;
  for (let current = 1; current < line; current++) {
    const end = text.indexOf("\n", start);
    if (end === -1) return text.length + 1;
    start = end + 1;
  }
  return start;
}

/** Where in a document the variables ended up. */
export function traceVariables(
  document: YamlDocument,
  { text, spans }: Substituted,
): { uses: VariableUse[]; reshapedSecrets: string[] } {
  const filled = filledValues(document, spans);
  return {
    uses: filled.flatMap((value) => variableUses(value, text)),
    reshapedSecrets: filled.flatMap((value) => reshapedSecret(value, document, text)),
  };
}

function variableUses({ path, scalar, spans }: FilledValue, text: string): VariableUse[] {
  const lead = text.slice(scalar.start, spans[0]?.start);
  const name = flagName(lead);
  const flag = name && lead[name.length] === "=" ? detach(`${name}=`) : undefined;
  return spans.map(({ origin, start }, index) => {
    const before = text.slice(Math.max(spans[index - 1]?.end ?? scalar.start, start - 100), start);
    const key = /[\w.-]+(?: ?= ?|: )$/.exec(before)?.[0];
    return { ...origin, path, flag, key: key && detach(key) };
  });
}

/** YAML unquotes, unescapes and splits a value that is meant as YAML, and a mask must know a secret in its new shape. */
function reshapedSecret({ path, spans }: FilledValue, document: YamlDocument, text: string): string[] {
  const parsed = scalarText(getAt(document.value, path) ?? "");
  const isReshaped = spans.some(
    ({ start, end, origin, literal }) =>
      origin.isSecret && literal === undefined && !parsed.includes(text.slice(start, end).trim()),
  );
  return isReshaped ? [parsed] : [];
}

/** Shares the uses out among a document's objects. In a List, their paths start with the place of the item. */
export function usesByObject(
  objects: readonly KubeObject[],
  document: YamlDocument,
  uses: readonly VariableUse[],
): Map<Json | undefined, VariableUse[]> {
  const shared = new Map<Json | undefined, VariableUse[]>(objects.map((object) => [object, []]));
  for (const use of uses) {
    let value: Json | undefined = document.value;
    for (const [depth, step] of use.path.entries()) {
      shared.get(value)?.push({ ...use, path: use.path.slice(depth) });
      value = childOf(value, step);
    }
  }
  return shared;
}
