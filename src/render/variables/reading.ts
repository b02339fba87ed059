import { isMap, type Json } from "../../manifest/json.js";
import type { Schema } from "../../manifest/schema/schema.js";
import type { ScalarStyle } from "../../manifest/yaml/locate.js";
import { readDocument } from "../../manifest/yaml/read.js";
import { resolvePlain } from "../../manifest/yaml/scalar.js";
import { InputError } from "../../util/errors.js";
import type { ValueOrigin } from "./spans.js";

/** Where in the release a variable stands. */
export interface Slot {
  style: ScalarStyle;
  /** The rest of the scalar, on either side. */
  before: string;
  after: string;
  /** What precedes the variable on its line. */
  lead: string;
  isListElement: boolean;
  isInSecret: boolean;
  /** Of the field, where it is known. */
  schema: Schema | undefined;
}

/** With a `literal`, that text goes into the field. Without one, the value is read as YAML, as clusterctl reads it. */
export interface Reading extends Pick<ValueOrigin, "alteration"> {
  literal?: string;
}

const AS_YAML: Reading = {};
const LINE_BREAK = /[\r\n]/;
// eslint-disable-next-line no-control-regex -- characters that YAML forbids
const UNPRINTABLE = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]/;
const QUOTED_FOR_YAML = /^(?:"[^]*"$|'[^]*'$|[|>][-+\d]{0,2}\r?\n |!!\w+ )/;
const FURTHER_ELEMENTS = /^.*(?:\r?\n +- .*)+\s*$/;

/** A value arrives as it is, unless it was plainly written as YAML for this place. */
export function readingOf(value: string, slot: Slot): Reading {
  if (UNPRINTABLE.test(value)) return { literal: value };
  if (slot.style === "block") return fitsBlock(value, slot) ? AS_YAML : { literal: value };
  return slot.style === "plain" || slot.style === "flow" ? unquoted(value, slot) : quoted(value, slot);
}

/** What YAML makes of a text in the place of a value. Undefined when that is an error, or more than one value. */
function parsed(text: string): Json | undefined {
  try {
    const document = readDocument(`value: ${text}\n`);
    return isMap(document) && Object.keys(document).length === 1 ? document.value : undefined;
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}

/** Whether every further line is indented to stay in the block. The last one may be continued by the release. */
function fitsBlock(value: string, { before, after }: Slot): boolean {
  const margin = /^ */.exec(before.replace(/^(?: *\r?\n)*/, ""))?.[0] ?? "";
  const [, ...further] = (value + (/^.*/.exec(after)?.[0] ?? "")).split(/\r\n?|\n/);
  return further.every((line) => line.startsWith(margin) || line.trim() === "");
}

function quoted(value: string, { style }: Slot): Reading {
  const line = value.trimEnd();
  const isEscaped =
    style === "single-quoted" ? !line.replaceAll("''", "").includes("'") : isEscapedInDoubleQuotes(line);
  if (!isEscaped || LINE_BREAK.test(line)) return { literal: value };
  if (LINE_BREAK.test(value)) return { alteration: "line break" };
  // Nobody writes \" or \\ by accident, but DOMAIN\tom holds a tab.
  const isDoubtful = style === "double-quoted" && value.includes("\\") && !/\\["\\]/.test(value);
  return isDoubtful ? { alteration: "escapes" } : AS_YAML;
}

function isEscapedInDoubleQuotes(text: string): boolean {
  return !text.replace(/\\./gs, "").includes('"') && parsed(`"${text}"`) !== undefined;
}

function unquoted(value: string, slot: Slot): Reading {
  const { before, after, schema } = slot;
  const isText = schema?.type === "string";
  const isTyped = !isText && Boolean(schema?.type ?? schema?.["x-kubernetes-int-or-string"]);
  if (isTyped || (slot.isListElement && FURTHER_ELEMENTS.test(value))) return AS_YAML;
  if (!isText && slot.lead.trim() === "") return AS_YAML;
  if (!before && !after && isMeantAsYaml(value.trim(), value, slot)) return AS_YAML;
  // Working Secrets often end in a line break, and rely on YAML to drop white space at the ends of a scalar.
  const start = before ? value : value.replace(/^[ \t\r\n]+/, "");
  const literal = after ? start : trimEnd(start, " \t\r\n");
  return { literal, ...(literal !== value && literal !== trimEnd(value, "\r\n") && { alteration: "spaces" }) };
}

function trimEnd(text: string, characters: string): string {
  let end = text.length;
  while (end > 0 && characters.includes(text.charAt(end - 1))) end--;
  return text.slice(0, end);
}

/** For a value that is a whole scalar, in a field that takes text or whose type is unknown. */
function isMeantAsYaml(text: string, value: string, { style, schema, isListElement, isInSecret }: Slot): boolean {
  if (QUOTED_FOR_YAML.test(text) && typeof parsed(value) === "string") return true;
  if (style === "flow" && isListElement && text.includes(",") && parsed(`[${value}]`) !== undefined) return true;
  if (resolvePlain(text) === null) return !isInSecret || text === "";
  if (schema?.type === "string") return false;
  if (resolvePlain(text) !== text || (isListElement && /^[\w./-]+:\s/.test(text))) return true;
  return /^(?:[[{]|\r?\n)/.test(value.replace(/^ +/, "")) && typeof parsed(value) === "object";
}
