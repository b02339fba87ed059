import { asList, isMap, own, type Json, type JsonMap } from "../json.js";
import { scalarText, type IndexPath } from "../path.js";
import type { SchemaProblem } from "../schema/check.js";
import type { Format } from "./formats.js";

// The words in which the tables under rules/ are written. A field is a dotted path from the map that the rule is about,
// in which "*" stands for every element of a list or value of a map.

/** Judges one map by what it holds. The paths of its problems start at that map. */
export type Rule = (node: JsonMap) => SchemaProblem[];
/** Rules by the name of a built-in definition. They hold wherever that definition occurs. */
export type RuleTable = Record<string, Rule[]>;
export type Condition = (node: JsonMap) => boolean;

export interface Found {
  path: IndexPath;
  /** Undefined for an absent field, and for null, which the server reads the same way. */
  value: Json | undefined;
}

/** Every place that `field` names and whose parent exists. */
export function find(node: JsonMap, field: string): Found[] {
  let places: Found[] = [{ path: [], value: node }];
  for (const step of field.split(".")) places = places.flatMap((place) => childrenOf(place, step));
  return places;
}

function childrenOf({ path, value }: Found, step: string): Found[] {
  if (step !== "*") return isMap(value) ? [{ path: [...path, step], value: own(value, step) ?? undefined }] : [];
  const entries = isMap(value) ? Object.entries(value) : [...asList(value).entries()];
  return entries.map(([key, child]) => ({ path: [...path, key], value: child ?? undefined }));
}

export function valueAt(node: JsonMap, field: string): Json | undefined {
  return find(node, field)[0]?.value;
}

/** Most fields are Go values, for which the server cannot tell these from absence. */
export function isZero(value: Json | undefined): boolean {
  return !value || (Array.isArray(value) && value.length === 0);
}

export function problemAt(path: IndexPath, message: string | false | undefined): SchemaProblem[] {
  return message ? [{ path, message }] : [];
}

export const NOT_SET = "required, but not set";

/** A field that may be absent, empty or zero. */
export function optional(field: string, format: Format): Rule {
  return (node) => find(node, field).flatMap(({ path, value }) => problemAt(path, !!value && format(value)));
}

/** A field that may be absent, but in which an empty text or a zero is judged like any other value. */
export function ifPresent(field: string, format: Format): Rule {
  return (node) =>
    find(node, field).flatMap(({ path, value }) => problemAt(path, value !== undefined && format(value)));
}

export function required(field: string, format?: Format): Rule {
  return (node) =>
    find(node, field).flatMap(({ path, value }) =>
      problemAt(path, isZero(value) ? (value === 0 && format?.(0)) || NOT_SET : format?.(value ?? null)),
    );
}

export function forbidden(field: string, message: string): Rule {
  return (node) => find(node, field).flatMap(({ path, value }) => problemAt(path, !isZero(value) && message));
}

/** The keys of the map in `field`. */
export function keys(field: string, format: Format): Rule {
  return (node) =>
    find(node, `${field}.*`).flatMap(({ path }) => {
      const message = format(path.at(-1) ?? "");
      return problemAt(path, message && `the key ${message}`);
    });
}

export function unique(field: string): Rule {
  return (node) => {
    const seen = new Set<string>();
    return find(node, field).flatMap(({ path, value }) => {
      if (!value) return [];
      const isRepeated = seen.has(scalarText(value));
      seen.add(scalarText(value));
      return problemAt(path, isRepeated && "repeats an earlier entry");
    });
  };
}

export function atMostOne(...fields: string[]): Rule {
  return (node) => {
    const [first, second] = fields.filter((field) => !isZero(own(node, field)));
    if (!second) return [];
    return problemAt([second], `cannot be set beside ${first}; a patch removes either by setting it to null`);
  };
}

export function exactlyOne(...fields: string[]): Rule {
  const notSeveral = atMostOne(...fields);
  return (node) =>
    fields.every((field) => isZero(own(node, field)))
      ? problemAt([], `needs one of ${fields.join(", ")}`)
      : notSeveral(node);
}

/** A problem at `field` whenever the condition holds. */
export function refuse(field: string, condition: Condition, message: string): Rule {
  return (node) => problemAt(field.split("."), condition(node) && message);
}

export function when(condition: Condition, ...rules: Rule[]): Rule {
  return (node) => (condition(node) ? rules.flatMap((rule) => rule(node)) : []);
}

/** Rules for the maps in `field`, where their definition has other rules elsewhere. */
export function inside(field: string, ...rules: Rule[]): Rule {
  return (node) =>
    find(node, field).flatMap(({ path, value }) => {
      const problems = isMap(value) ? rules.flatMap((rule) => rule(value)) : [];
      return problems.map((problem) => ({ ...problem, path: [...path, ...problem.path] }));
    });
}

/** Whether the field has one of these values. An absent field counts as "". */
export function is(field: string, ...values: Json[]): Condition {
  return (node) => values.includes(valueAt(node, field) ?? "");
}

export function has(field: string): Condition {
  return (node) => find(node, field).some(({ value }) => !isZero(value));
}

export function isPresent(field: string): Condition {
  return (node) => valueAt(node, field) !== undefined;
}

export function not(condition: Condition): Condition {
  return (node) => !condition(node);
}

export function both(first: Condition, second: Condition): Condition {
  return (node) => first(node) && second(node);
}
