import { mapValues, type Json, type JsonMap } from "../manifest/json.js";
import type { Schema } from "../manifest/schema/schema.js";

/** A schema that also carries the TypeScript type of the values it allows. */
export interface Field<T> {
  schema: Schema;
  /** Never set; it only holds the type. */
  value?: T;
}

export type Infer<F> = F extends Field<infer T> ? T : never;

type Shape<P, R extends keyof P> = { [K in R]: Infer<P[K]> } & { [K in Exclude<keyof P, R>]?: Infer<P[K]> };

function field<T>(description: string, schema: Schema): Field<T> {
  return { schema: { ...(description && { description }), ...schema } };
}

export function text(description = "", extra: Schema = {}): Field<string> {
  return field(description, { type: "string", ...extra });
}

export function choice<const T extends string>(description: string, values: T[]): Field<T> {
  return field(description, { type: "string", enum: values });
}

export function whole(description = "", extra: Schema = {}): Field<number> {
  return field(description, { type: "integer", ...extra });
}

export function flag(description = ""): Field<boolean> {
  return field(description, { type: "boolean" });
}

export function anything(description: string): Field<Json> {
  return field(description, { "x-kubernetes-preserve-unknown-fields": true, nullable: true });
}

/** A Kubernetes type, by the name of its built-in definition. */
export function builtinType(description: string, definition: string): Field<JsonMap> {
  return field(description, { $ref: definition });
}

export function listOf<T>(description: string, items: Field<T>, extra: Schema = {}): Field<T[]> {
  return field(description, { type: "array", items: items.schema, ...extra });
}

export function mapOf<T>(description: string, values: Field<T>): Field<Record<string, T>> {
  return field(description, { type: "object", additionalProperties: values.schema });
}

export function struct<P extends Record<string, Field<unknown>>, R extends keyof P & string = never>(
  description: string,
  properties: P,
  extra: Omit<Schema, "required"> & { required?: R[] } = {},
): Field<Shape<P, NoInfer<R>>> {
  return field(description, { type: "object", properties: mapValues(properties, ({ schema }) => schema), ...extra });
}
