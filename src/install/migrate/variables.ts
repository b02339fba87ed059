// clusterctl keeps no record of the variables that it was given. They are read back from the fields that they filled.
import { asList, asMap, isMap, own, type Json } from "../../manifest/json.js";
import { nameOf, type KubeObject } from "../../manifest/object.js";
import { scalarText } from "../../manifest/path.js";
import { Substitution } from "../../render/variables/substitution.js";
import { isDefaultOperator, tokensIn, withoutLegacySpaces, type VariableForm } from "../../render/variables/syntax.js";
import { dataOf } from "../../source/config-data.js";

/** Stands for the form with this number. It is plain text to YAML, and valid in a name. */
const markOf = (index: number): string => `zqform${index}qz`;
const MARK = /zqform(\d+)qz/;

/** A release in which a mark has taken the place of each `${...}`. */
export interface Template {
  components: string;
  forms: VariableForm[];
}

/** What one field says of a variable. Without `value`, the field is as it would be if the variable were unset. */
interface Reading {
  name: string;
  value?: string;
}

export interface Recovered {
  /** The variables that were set to something other than their default. */
  values: Map<string, string>;
  /** The variables that no live field gives away. */
  unread: string[];
  /** The variables that fill a Secret. */
  inSecrets: Set<string>;
}

const literal = (parts: VariableForm["args"][number] = []): string =>
  parts.filter((part) => typeof part === "string").join("");

export function templateOf(release: string): Template {
  const text = withoutLegacySpaces(release);
  const template: Template = { components: "", forms: [] };
  let at = 0;
  for (const { form, start, end } of tokensIn(text)) {
    if (!form) continue;
    const mark = markOf(template.forms.push(form) - 1);
    // Releases replace a prefix to write a whole optional line, key included, as in ${ROLE/#arn/role-arn: arn}.
    template.components += text.slice(at, start) + (form.operator === "/#" ? literal(form.args[1]) : "") + mark;
    at = end;
  }
  return { ...template, components: template.components + text.slice(at) };
}

/** The text at each mark, by the number of its form. Undefined when the text around the marks is another. */
function textsAtMarks(pattern: string, text: string): [number, string][] | undefined {
  const [head = "", ...rest] = pattern.split(MARK);
  if (!text.startsWith(head)) return undefined;
  const found: [number, string][] = [];
  let at = head.length;
  for (let index = 0; index < rest.length; index += 2) {
    const after = rest[index + 1] ?? "";
    const end = index + 2 === rest.length ? text.length - after.length : text.indexOf(after, at);
    if (end < at || !text.startsWith(after, end)) return undefined;
    found.push([Number(rest[index]), text.slice(at, end)]);
    at = end + after.length;
  }
  return rest.length > 0 || text === head ? found : undefined;
}

/** Undefined where the form cannot have made this text, or has lost too much of the value to tell it. */
function readingOf({ name, operator, args, source }: VariableForm, text: string): Reading | undefined {
  if (["", "^", "^^", ",", ",,"].includes(operator)) return { name, value: text };
  if (operator === "/#") return { name, value: literal(args[0]) + text };
  if (!isDefaultOperator(operator)) return undefined;
  const fallback = new Substitution(new Map()).apply(source).text;
  if ([fallback, fallback.replace(/^(["'])(.*)\1$/, "$2")].includes(text) || text === "") return { name };
  // A gate that somebody added at the end of a list is no part of the last gate's value.
  return /^(?:true|false)$/.test(fallback) && text.includes(",") ? undefined : { name, value: text };
}

function readField(pattern: string, live: Json | undefined, forms: readonly VariableForm[]): Reading[] {
  const [, only = "", ...more] = pattern.split(MARK);
  const optional = more.length === 1 ? forms[Number(only)] : undefined;
  if (live === undefined && optional?.operator === "/#") return [{ name: optional.name }];
  // The server leaves an empty value out.
  const texts = textsAtMarks(pattern, scalarText(live ?? "")) ?? [];
  const readings = texts.map(([index, text]) => forms[index] && readingOf(forms[index], text));
  return readings.filter((reading) => reading !== undefined);
}

/** The live element for an element of the template: the one with its name or its text, or else the one in its place. */
function counterpart(element: Json, index: number, live: readonly Json[]): Json | undefined {
  const pattern = isMap(element) ? element.name : element;
  if (typeof pattern !== "string") return live[index];
  const fits = (one: Json | undefined): boolean =>
    one !== undefined && textsAtMarks(pattern, scalarText(isMap(one) ? (one.name ?? "") : one)) !== undefined;
  return [live[index], ...live].find(fits);
}

function read(template: Json, live: Json | undefined, forms: readonly VariableForm[]): Reading[] {
  if (typeof template === "string") return MARK.test(template) ? readField(template, live, forms) : [];
  if (isMap(template))
    return Object.entries(template).flatMap(([key, child]) => {
      if (!MARK.test(key)) return read(child, own(asMap(live), key), forms);
      const others = Object.keys(asMap(live)).filter((one) => !Object.hasOwn(template, one));
      const found = others.find((one) => textsAtMarks(key, one));
      return found ? [...readField(key, found, forms), ...read(child, own(asMap(live), found), forms)] : [];
    });
  return asList(template).flatMap((element, index) => {
    const found = counterpart(element, index, asList(live));
    return found === undefined ? [] : read(element, found, forms);
  });
}

function formsIn(object: KubeObject, forms: readonly VariableForm[]): VariableForm[] {
  const marks = [...scalarText(object).matchAll(new RegExp(MARK, "g"))];
  return marks.flatMap(([, index]) => forms[Number(index)] ?? []);
}

export function hasVariables(object: KubeObject): boolean {
  return MARK.test(scalarText(object));
}

/** Where fields disagree, somebody has edited one. The value that most of them have counts, and the rest become patches. */
function likeliest(readings: readonly Reading[]): string | undefined {
  const votes = (value: string | undefined): number => readings.filter((one) => one.value === value).length;
  return readings.map(({ value }) => value).sort((a, b) => votes(b) - votes(a))[0];
}

/** `pairs` holds each rendered object of the template, with the live objects that it may have become. */
export function recoverVariables({ forms }: Template, pairs: readonly [KubeObject, KubeObject[]][]): Recovered {
  const readings = pairs.flatMap(([template, candidates]) => {
    const live = candidates.find((one) => textsAtMarks(nameOf(template), nameOf(one)));
    if (!live) return [];
    const stringData = template.kind === "Secret" ? Object.fromEntries(dataOf(live)) : undefined;
    return read(template, { ...live, ...(stringData && { stringData }) }, forms);
  });
  const namesIn = (objects: readonly KubeObject[]): Set<string> =>
    new Set(objects.flatMap((object) => formsIn(object, forms)).map(({ name }) => name));
  const templates = pairs.map(([template]) => template);
  const recovered: Recovered = {
    values: new Map(),
    unread: [],
    inSecrets: namesIn(templates.filter(({ kind }) => kind === "Secret")),
  };
  for (const name of [...namesIn(templates)].sort()) {
    const ofName = readings.filter((reading) => reading.name === name);
    const value = likeliest(ofName);
    if (value !== undefined) recovered.values.set(name, value);
    if (ofName.length === 0) recovered.unread.push(name);
  }
  return recovered;
}
