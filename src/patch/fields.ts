import { InputError, LimitError } from "../util/errors.js";
import { isMap, own, typeName, type Json, type JsonMap } from "../manifest/json.js";
import type { IndexPath } from "../manifest/path.js";
import { suggestOneOf } from "../util/suggest.js";

/** An error about one part of an entry, so that a caller who has the file can point at its line. */
export class KeyError extends InputError {
  /** The path of that part, from the entry. */
  key: IndexPath;
  /** A word of that part as it is written, for a part that is inside a string. */
  word?: string;

  constructor(key: string | IndexPath, message: string) {
    super(message);
    this.key = typeof key === "string" ? [key] : key;
  }
}

/** Runs `action` on the part of an entry at `key`. An error gets `context` in its message, and the key as data. */
export function withinKey<T>(key: IndexPath, context: string, action: () => T, word?: string): T {
  try {
    return action();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    if (error instanceof LimitError) throw Object.assign(error, { message: `${context}: ${error.message}` });
    const inner = error instanceof KeyError ? error.key : [];
    throw Object.assign(new KeyError([...key, ...inner], `${context}: ${error.message}`), { word });
  }
}

/** A map that has no key but the known ones. */
export function readFields(value: Json, known: readonly string[]): JsonMap {
  if (!isMap(value)) throw new InputError(`expected a map, found ${typeName(value)}`);
  const unknown = Object.keys(value).find((key) => !known.includes(key));
  if (unknown !== undefined) throw unknownKey(unknown, known);
  return value;
}

export function unknownKey(key: string, known: readonly string[]): KeyError {
  return new KeyError(key, `unknown key ${JSON.stringify(key)}${suggestOneOf(key, known)}`);
}

export function textField(fields: JsonMap, key: string): string | undefined {
  const value = own(fields, key) ?? undefined;
  if (value === undefined || typeof value === "string") return value;
  throw new KeyError(
    key,
    `${key} must be a string, not ${typeName(value)}${typeof value === "object" ? "" : "; put it in quotes"}`,
  );
}

export function flagField(fields: JsonMap, key: string): boolean {
  const value = own(fields, key) ?? false;
  if (typeof value !== "boolean") throw new KeyError(key, `${key} must be true or false`);
  return value;
}

export function oneOf<T extends string>(fields: JsonMap, key: string, allowed: readonly T[]): T | undefined {
  const text = textField(fields, key);
  if (text === undefined || allowed.includes(text as T)) return text as T | undefined;
  throw new KeyError(key, `unknown ${key} ${JSON.stringify(text)}${suggestOneOf(text, allowed)}`);
}
