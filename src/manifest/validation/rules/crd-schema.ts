import { asList, asMap, asText, isMap, own, type JsonMap } from "../../json.js";
import { builtin, type Schema } from "../../schema/schema.js";
import { checkSchema, valueProblem } from "../../schema/check.js";
import { boundsProblem, compiled } from "../bounds.js";
import { oneOf, text } from "../formats.js";
import {
  both,
  find,
  forbidden,
  has,
  ifPresent,
  inside,
  is,
  not,
  optional,
  problemAt,
  refuse,
  required,
  unique,
  when,
  type Condition,
  type Rule,
} from "../rule.js";

// What makes a CRD's schema structural. Its CEL rules are not compiled.

const PRESERVE = "x-kubernetes-preserve-unknown-fields";
const INT_OR_STRING = "x-kubernetes-int-or-string";
const EMBEDDED = "x-kubernetes-embedded-resource";
const LIST_TYPE = "x-kubernetes-list-type";
const MAP_KEYS = "x-kubernetes-list-map-keys";
const MAP_TYPE = "x-kubernetes-map-type";
const UNSUPPORTED = [
  "id",
  "$schema",
  "$ref",
  "additionalItems",
  "patternProperties.*",
  "definitions.*",
  "dependencies",
];
const JUNCTORS = ["allOf.*", "anyOf.*", "oneOf.*", "not"];

const hasProperties: Condition = ({ properties }) => Object.keys(asMap(properties)).length > 0;

const defaultFits: Rule = (node) => {
  if (node.default === undefined || node.default === null) return [];
  const problems = checkSchema(node.default, node, ["default"]);
  return [...problems, ...problemAt(["default"], boundsProblem(node.default, node))];
};

const mapKeysIdentify: Rule = (node) => {
  const items = asMap(node.items);
  return find(node, `${MAP_KEYS}.*`).flatMap(({ path, value }) => {
    const key = own(asMap(items.properties), asText(value));
    if (!isMap(key) || key.type === "object" || key.type === "array")
      return problemAt(path, "must name a scalar property of the items");
    const isAlwaysSet = asList(items.required).includes(asText(value)) || key.default !== undefined;
    return problemAt(
      path,
      (!isAlwaysSet || key.nullable === true) && "must name a property that is required or has a default",
    );
  });
};

/** The OpenAPI document gives no types for what lies below `items` and `additionalProperties`. */
const keywordTypes: Rule = (node) => {
  const keywords = builtin().definitions["apiextensions.v1.JSONSchemaProps"]?.properties;
  return Object.entries(node).flatMap(([keyword, value]) =>
    problemAt([keyword], value !== null && valueProblem(value, own(keywords, keyword) ?? {})),
  );
};

const typed = (field: string, type: Schema["type"]): Rule => ifPresent(field, (value) => valueProblem(value, { type }));

const ANY_NODE: Rule[] = [
  keywordTypes,
  typed("required.*", "string"),
  ...JUNCTORS.map((field) => typed(field, "object")),
  typed("properties.*", "object"),
  when(not(is("additionalProperties", true, false)), typed("additionalProperties", "object")),
  ...UNSUPPORTED.map((field) => forbidden(field, "is not supported in a CRD")),
  forbidden("uniqueItems", "cannot be true; use x-kubernetes-list-type: set"),
  optional("type", oneOf("object", "array", "string", "integer", "number", "boolean")),
  optional(
    "pattern",
    text((pattern) => compiled(pattern) !== undefined, "must be a valid regular expression"),
  ),
  refuse(PRESERVE, is(PRESERVE, false), "must be true or absent"),
];

/** Inside allOf, anyOf, oneOf and not, a schema may only restrict values. */
function restriction(node: JsonMap): ReturnType<Rule> {
  const fields = ["description", "title", "nullable", "default", "additionalProperties", PRESERVE, EMBEDDED];
  return [
    ...ANY_NODE,
    ...[...fields, INT_OR_STRING, LIST_TYPE, MAP_KEYS, MAP_TYPE].map((field) =>
      forbidden(field, "cannot be set inside allOf, anyOf, oneOf or not"),
    ),
    ...[...JUNCTORS, "items", "properties.*"].map((field) => inside(field, restriction)),
  ].flatMap((rule) => rule(node));
}

const STRUCTURAL: Rule[] = [
  ...ANY_NODE,
  when(both(not(has(PRESERVE)), not(has(INT_OR_STRING))), required("type")),
  when(
    has(INT_OR_STRING),
    ...[PRESERVE, EMBEDDED].map((field) => forbidden(field, `cannot be true beside ${INT_OR_STRING}`)),
  ),
  when(is("type", "array"), required("items"), typed("items", "object")),
  refuse("items", ({ items }) => Array.isArray(items) && items.length > 0, "must be one schema, not a list"),
  refuse(
    "additionalProperties",
    both(hasProperties, ({ additionalProperties }) => additionalProperties === false || isMap(additionalProperties)),
    "cannot be set beside properties",
  ),
  when(
    has(EMBEDDED),
    required("type", oneOf("object")),
    refuse("properties", both(not(hasProperties), not(has(PRESERVE))), `required unless ${PRESERVE} is true`),
  ),
  ifPresent(MAP_TYPE, oneOf("atomic", "granular")),
  when(not(is("type", "object")), forbidden(MAP_TYPE, "needs type: object")),
  ifPresent(LIST_TYPE, oneOf("atomic", "set", "map")),
  when(not(is("type", "array")), forbidden(LIST_TYPE, "needs type: array")),
  when(not(is(LIST_TYPE, "map")), forbidden(MAP_KEYS, `needs ${LIST_TYPE}: map`)),
  when(
    is(LIST_TYPE, "map"),
    required(MAP_KEYS),
    required("items.type", oneOf("object")),
    unique(`${MAP_KEYS}.*`),
    mapKeysIdentify,
  ),
  when(is(LIST_TYPE, "map", "set"), forbidden("items.nullable", "cannot be true in a list of this type")),
  when(both(is(LIST_TYPE, "set"), is("items.type", "object")), required(`items.${MAP_TYPE}`, oneOf("atomic"))),
  required("x-kubernetes-validations.*.rule"),
  defaultFits,
  ...JUNCTORS.map((field) => inside(field, restriction)),
  when(not(has(INT_OR_STRING)), ...JUNCTORS.map((field) => forbidden(`${field}.type`, "cannot be set here"))),
  ...["items", "additionalProperties", "properties.*"].map((field) => inside(field, structural)),
];

function structural(node: JsonMap): ReturnType<Rule> {
  return STRUCTURAL.flatMap((rule) => rule(node));
}

export const structuralSchema: Rule = inside(
  "openAPIV3Schema",
  structural,
  optional("type", oneOf("object")),
  forbidden("nullable", "cannot be true at the root"),
  forbidden("additionalProperties", "cannot be set at the root"),
  optional("properties.apiVersion.type", oneOf("string")),
  optional("properties.kind.type", oneOf("string")),
  inside("properties.metadata", optional("type", oneOf("object")), (metadata) => {
    const restricted = Object.keys(metadata).filter(
      (key) => !["type", "properties", "default"].includes(key) && metadata[key],
    );
    const fields = Object.keys(asMap(metadata.properties)).filter((key) => key !== "name" && key !== "generateName");
    return problemAt([], restricted.length + fields.length > 0 && "can restrict only name and generateName");
  }),
);
