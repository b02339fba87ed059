import type * as FastJsonPatch from "fast-json-patch";
import { InputError } from "../../util/errors.js";
import { isMap, put, type Json, type JsonMap } from "../../manifest/json.js";
import { lazyModule } from "../../util/lazy.js";
import { didYouMean } from "../../util/suggest.js";
import { describeContents } from "../describe.js";
import { childAtToken, formatPointer, listIndex } from "../pointer.js";

const fastJsonPatch = lazyModule<typeof FastJsonPatch>("fast-json-patch");

type Container = JsonMap | Json[];

/**
 * A document under RFC 6902 operations. fast-json-patch edits in place and takes inherited names for members, so the
 * draft checks each pointer itself, and copies a container before the library first touches it.
 */
export class Draft {
  private copies = new WeakSet<Container>();

  constructor(public root: Json) {}

  find(tokens: readonly string[]): Json | undefined {
    return tokens.reduce(childAtToken, this.root);
  }

  /** The value at a pointer that must exist. `whole` is the pointer that the user wrote. */
  get(tokens: readonly string[], whole = tokens): Json {
    return tokens.reduce((parent: Json, token, depth) => {
      const child = childAtToken(parent, token);
      if (child === undefined) throw missing(parent, whole, depth);
      return child;
    }, this.root);
  }

  write(op: "add" | "replace" | "remove", tokens: readonly string[], value: Json = null): void {
    const token = tokens.at(-1);
    if (token === undefined) {
      if (op === "remove") throw new InputError('to remove the whole object, use the strategic patch "$patch: delete"');
      this.root = value;
      return;
    }
    const parent = this.get(tokens.slice(0, -1), tokens);
    if (op !== "add") this.get(tokens);
    else if (!acceptsNew(parent, token)) throw missing(parent, tokens, tokens.length - 1);
    const writable = this.writable(tokens.slice(0, -1));
    // Once it is an own property, assigning to `__proto__` sets data.
    if (token === "__proto__" && isMap(writable)) put(writable, token, null);
    fastJsonPatch().applyOperation(writable, { op, path: formatPointer([token]), value }, false, true, false);
  }

  /** Makes every container read-only again, so that one can safely stand in two places. */
  freeze(): void {
    this.copies = new WeakSet();
  }

  private writable(tokens: readonly string[]): Container {
    let parent = (this.root = this.copy(this.root as Container));
    for (const token of tokens) {
      const child = this.copy(childAtToken(parent, token) as Container);
      if (Array.isArray(parent)) parent[Number(token)] = child;
      else put(parent, token, child);
      parent = child;
    }
    return parent;
  }

  private copy(container: Container): Container {
    if (this.copies.has(container)) return container;
    const copy = Array.isArray(container) ? [...container] : { ...container };
    this.copies.add(copy);
    return copy;
  }
}

function acceptsNew(parent: Json, token: string): boolean {
  return Array.isArray(parent) ? token === "-" || (listIndex(token) ?? Infinity) <= parent.length : isMap(parent);
}

function missing(parent: Json, tokens: readonly string[], depth: number): InputError {
  const place = formatPointer(tokens.slice(0, depth)) || "the object";
  const absent = formatPointer(tokens.slice(0, depth + 1));
  return new InputError(`${absent} does not exist; ${place} ${describeContents(parent)}${hint(parent, tokens, depth)}`);
}

function hint(parent: Json, tokens: readonly string[], depth: number): string {
  const token = tokens[depth] ?? "";
  if (Array.isArray(parent)) return listIndex(token) === undefined ? '; use an index from 0, or "-" to append' : "";
  if (!isMap(parent)) return "";
  if (token.includes(".") && depth === tokens.length - 2) {
    return `; a "/" inside a key is written ~1, as in ${token}~1${tokens.at(-1) ?? ""}`;
  }
  return (
    didYouMean(token, Object.keys(parent)) ||
    (depth < tokens.length - 1 ? "; add it first, or use a strategic patch" : "")
  );
}
