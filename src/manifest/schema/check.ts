import { equal, isMap, own, typeName, type Json, type JsonMap } from "../json.js";
import { formatPath, scalarText, type IndexPath, type Path } from "../path.js";
import { fieldSchema, itemSchema, type Schema } from "./schema.js";
import { didYouMean, suggestOneOf } from "../../util/suggest.js";

export interface SchemaProblem {
  path: IndexPath;
  message: string;
}

export const QUANTITY = /^[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[KMGTPE]i|[numkMGTPE]|[eE][-+]?\d+)?$/;

const isInteger = (value: Json): boolean => typeof value === "bigint" || Number.isInteger(value);

const TYPES: Record<NonNullable<Schema["type"]>, { name: string; fits: (value: Json) => boolean }> = {
  object: { name: "a map", fits: isMap },
  array: { name: "a list", fits: Array.isArray },
  string: { name: "a string", fits: (value) => typeof value === "string" },
  boolean: { name: "true or false", fits: (value) => typeof value === "boolean" },
  integer: { name: "a whole number", fits: isInteger },
  number: { name: "a number", fits: (value) => typeof value === "number" || isInteger(value) },
};

/**
 * What an API server's strict field validation would refuse: unknown and missing fields, wrong types, enums and
 * minimums. JSON Schema validators differ from it on unknown fields and nulls, and take longer to load than a render.
 */
export function checkSchema(value: Json, schema: Schema | undefined, path: IndexPath = []): SchemaProblem[] {
  // The server reads a null as an absent field.
  if (schema === undefined || value === null) return [];
  const message = valueProblem(value, schema);
  if (message !== undefined) return [{ path, message }];
  if (Array.isArray(value)) return value.flatMap((item, i) => checkSchema(item, itemSchema(schema), [...path, i]));
  return isMap(value) ? checkFields(value, schema, path) : [];
}

/** Why a value does not fit its schema, whatever its children hold. */
export function valueProblem(value: Json, schema: Schema): string | undefined {
  if (schema["x-kubernetes-int-or-string"]) {
    const fits = TYPES.string.fits(value) || TYPES.number.fits(value);
    if (!fits) return `expected a number or a string, found ${typeName(value)}`;
    // No other pattern is run: those of a release's CRDs could take any time.
    const isBadQuantity = schema.pattern === QUANTITY.source && !QUANTITY.test(scalarText(value).trim());
    return isBadQuantity ? "expected a quantity such as 500m, 512Mi or 1G" : undefined;
  }
  const type = schema.type && own(TYPES, schema.type);
  if (type && !type.fits(value)) {
    const hint = schema.type === "string" && typeof value !== "object" ? "; put it in quotes" : "";
    return `expected ${type.name}, found ${typeName(value)}${hint}`;
  }
  if (schema.enum && !schema.enum.some((allowed) => equal(allowed, value))) {
    return `not an allowed value${suggestOneOf(scalarText(value), schema.enum.map(scalarText))}`;
  }
  if (schema.minimum !== undefined && typeof value === "number" && value < schema.minimum) {
    return `must be at least ${schema.minimum}`;
  }
  return undefined;
}

/** Why a map that fits the schema cannot have this key. */
export function keyProblem(key: string, schema: Schema): string | undefined {
  if (own(schema.properties, key)) return undefined;
  const known = Object.keys(schema.properties ?? {});
  const isOpen =
    known.length === 0 ||
    schema.additionalProperties ||
    schema["x-kubernetes-preserve-unknown-fields"] ||
    schema["x-kubernetes-embedded-resource"];
  return isOpen ? undefined : `unknown field${didYouMean(key, known)}`;
}

/** Why nothing that fits the schema has a value at `path`. */
export function pathProblem(path: Path, schema: Schema | undefined, depth = 0): string | undefined {
  const segment = path[depth];
  if (schema === undefined || segment === undefined) return undefined;
  if (typeof segment !== "string") return pathProblem(path, itemSchema(schema), depth + 1);
  const message = keyProblem(segment, schema);
  return message
    ? `${formatPath(path.slice(0, depth + 1))}: ${message}`
    : pathProblem(path, fieldSchema(schema, segment), depth + 1);
}

function checkFields(map: JsonMap, schema: Schema, path: IndexPath): SchemaProblem[] {
  const given = Object.entries(map).flatMap(([key, value]) => {
    const message = keyProblem(key, schema);
    return message ? [{ path: [...path, key], message }] : checkSchema(value, fieldSchema(schema, key), [...path, key]);
  });
  const missing = (schema.required ?? [])
    .filter((key) => (own(map, key) ?? fieldSchema(schema, key)?.default) === undefined)
    .map((key) => ({ path: [...path, key], message: "required, but not set" }));
  return [...given, ...missing];
}
