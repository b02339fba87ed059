import { randomBytes } from "node:crypto";
import { asMap, isMap, type Json } from "../../manifest/json.js";
import { Budget } from "../../manifest/budget.js";
import type { Limits } from "../../manifest/limits.js";
import { childOf, type IndexPath } from "../../manifest/path.js";
import { schemaAt, schemaOf } from "../../manifest/schema/schema.js";
import { documentsOf, splitAtMarkers, YamlError } from "../../manifest/yaml/read.js";
import { resolvePlain } from "../../manifest/yaml/scalar.js";
import { readingOf, type Reading, type Slot } from "./reading.js";
import { filledValues, spansAt, type FilledValue, type Span, type Substituted } from "./spans.js";

// Variables are put into the text before it is parsed, so YAML would cut a password at " #" or take "!" for a tag.
// To prevent that, the text is first parsed with a harmless token for each such value, which shows where the value
// stands. The token stays wherever the value is not meant as YAML, and is exchanged for it after parsing.

const TOKEN_PREFIX = `v${randomBytes(8).toString("hex")}x`;
const TOKEN = new RegExp(`${TOKEN_PREFIX}(\\d+)x`, "g");
/** How far to look beside a variable. A whole JSON file may be one line. */
const NEAR = 1024;
const HARMLESS = /^[\w/][\w./+=@:-]*$(?<!:)/;

/** The same file, with tokens for the values that YAML must not read. */
export function protectValues(file: Substituted, limits: Limits): Substituted {
  const valueOf = ({ start, end }: Span): string => file.text.slice(start, end);
  const atRisk = file.spans.map((span) => span.isValueOnly && isAtRisk(valueOf(span), file.text[span.start - 1]));
  if (!atRisk.includes(true)) return file;
  // A variable that has a line to itself may stand for keys, and then the text does not parse with a token there.
  const sharesLine = file.spans.map((span, index) => Boolean(atRisk[index] && leadOf(file.text, span).trim()));
  const readings = new Map<number, Reading>();
  for (const chosen of [atRisk, sharesLine]) {
    const pending = chosen.some((isChosen, index) => isChosen && !readings.has(index));
    if (!pending) continue;
    const probe = withTokens(
      file,
      file.spans.map((span, index) => (chosen[index] ? { literal: valueOf(span) } : undefined)),
    );
    for (const [index, reading] of readingsIn(probe, limits)) if (!readings.has(index)) readings.set(index, reading);
  }
  return withTokens(
    file,
    file.spans.map((_, index) => readings.get(index)),
  );
}

/** A parsed document, with the value of each token in its place. */
export function restoreValues(value: Json, spans: readonly Span[]): Json {
  if (typeof value === "string") return value.replace(TOKEN, (token, index) => spans[Number(index)]?.literal ?? token);
  if (Array.isArray(value)) return value.map((item) => restoreValues(item, spans));
  if (!isMap(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, restoreValues(item, spans)]));
}

function isAtRisk(value: string, characterBefore = " "): boolean {
  if (value === "") return false;
  return !HARMLESS.test(value) || (/[\s,[]/.test(characterBefore) && resolvePlain(value) !== value);
}

function leadOf(text: string, { start }: Span): string {
  const near = text.slice(Math.max(0, start - NEAR), start);
  return near.slice(near.lastIndexOf("\n") + 1);
}

function withTokens({ text, spans }: Substituted, readings: readonly (Reading | undefined)[]): Substituted {
  const result: Substituted = { text: "", spans: [] };
  let at = 0;
  for (const [index, span] of spans.entries()) {
    const { literal, alteration } = readings[index] ?? {};
    result.text += text.slice(at, span.start);
    const start = result.text.length;
    result.text += literal === undefined ? text.slice(span.start, span.end) : `${TOKEN_PREFIX}${index}x`;
    const origin = alteration ? { ...span.origin, alteration } : span.origin;
    result.spans.push({ ...span, origin, start, end: result.text.length, literal });
    at = span.end;
  }
  result.text += text.slice(at);
  return result;
}

/** By the index of its span, the reading of each token that stands in a scalar of a document that parses. */
function* readingsIn({ text, spans }: Substituted, limits: Limits): Generator<[number, Reading]> {
  const indexes = new Map(spans.map((span, index) => [span, index]));
  const budget = new Budget(limits);
  for (const { source, offset } of splitAtMarkers(text)) {
    if (!spansAt(spans, offset, offset + source.length).some(({ literal }) => literal !== undefined)) continue;
    try {
      for (const document of documentsOf(source, budget)) {
        for (const filled of filledValues({ ...document, offset: offset + document.offset }, spans)) {
          const protectable = filled.spans.filter(({ literal }) => literal !== undefined);
          yield* protectable.map((span): [number, Reading] => [
            indexes.get(span) ?? -1,
            readingOf(span.literal ?? "", slotOf(span, filled, document.value, text)),
          ]);
        }
      }
    } catch (error) {
      // The real parse reports it.
      if (!(error instanceof YamlError)) throw error;
    }
  }
}

function slotOf(span: Span, { path, scalar }: FilledValue, document: Json, text: string): Slot {
  const [object, field] = objectHolding(document, path);
  return {
    style: scalar.style,
    before: text.slice(scalar.start, span.start),
    after: text.slice(span.end, Math.min(scalar.end, span.end + NEAR)),
    lead: leadOf(text, span),
    isListElement: typeof path.at(-1) === "number",
    isInSecret: asMap(object).kind === "Secret",
    schema: schemaAt(schemaOf(asMap(object)), field),
  };
}

/** The document itself or an item of a List, and the rest of the path. */
function objectHolding(document: Json | undefined, path: IndexPath): [Json | undefined, IndexPath] {
  const [step, ...rest] = path;
  const isList = typeof step === "number" || step === "items";
  return isList ? objectHolding(childOf(document, step), rest) : [document, path];
}
