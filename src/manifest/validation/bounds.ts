import type { Json } from "../json.js";
import type { Schema } from "../schema/schema.js";
import { base64 } from "./formats.js";
import { compilePattern } from "../regex.js";
import { LimitError } from "../../util/errors.js";

/** A CRD's pattern, as Go reads it and in linear time. Undefined when it is not valid. */
export function compiled(pattern: string): ((text: string) => boolean) | undefined {
  try {
    const search = compilePattern(pattern);
    return (text) => search(text).find();
  } catch (error) {
    // One that is too large to compile here is left to the server.
    return error instanceof LimitError ? () => true : undefined;
  }
}

/** Why a value of the right type is outside the size, range or format that its schema allows. */
export function boundsProblem(value: Json, schema: Schema): string | undefined {
  const { maximum = Infinity, minLength = 0, maxLength = Infinity, minItems = 0, maxItems = Infinity } = schema;
  if (typeof value === "number" || typeof value === "bigint") {
    return value > maximum ? `must be at most ${maximum}` : undefined;
  }
  if (Array.isArray(value)) {
    if (value.length < minItems) return `must have at least ${minItems} entries`;
    return value.length > maxItems ? `must have at most ${maxItems} entries` : undefined;
  }
  if (typeof value !== "string") return undefined;
  if (schema.format === "byte") return base64(value);
  if (value.length < minLength) return `must be at least ${minLength} characters`;
  if (value.length > maxLength && [...value].length > maxLength) return `must be at most ${maxLength} characters`;
  const pattern = schema.type === "string" && schema.pattern ? compiled(schema.pattern) : undefined;
  return pattern && !pattern(value) ? `must match ${schema.pattern}` : undefined;
}
