import type * as FastJsonPatch from "fast-json-patch";
import { InputError } from "../../util/errors.js";
import { copyOf, equal, isMap, put, type Json, type JsonMap } from "../../manifest/json.js";
import { printJson } from "../../manifest/json-text.js";
import { formatPath } from "../../manifest/path.js";
import { lazyModule } from "../../util/lazy.js";
import { didYouMean } from "../../util/suggest.js";
import { describeContents } from "../describe.js";
import { childAtToken, formatPointer, listIndex, pathOfTokens, positionOfToken } from "../pointer.js";
import { spend } from "../../util/work.js";

const fastJsonPatch = lazyModule<typeof FastJsonPatch>("fast-json-patch");

type Container = JsonMap | Json[];

/**
 * A document that fast-json-patch applies RFC 6902 operations to. The library edits in place, takes inherited names
 * such as `toString` for members, and knows no negative index. So the draft first checks each pointer and makes it
 * plain, and copies a map or list before the library first changes it.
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
      if (child === undefined) throw this.missing(whole, depth);
      return child;
    }, this.root);
  }

  /** Whether a `test` passes. As in kubectl, a test for null also passes on a key that its map does not have. */
  test(tokens: readonly string[], value: Json): boolean {
    if (value === null && this.find(tokens) === undefined && isMap(this.find(tokens.slice(0, -1)))) return true;
    const actual = this.get(tokens);
    // The library calls the expected map's own `hasOwnProperty`, which may be a key of the user's.
    if (printJson(value).includes('"hasOwnProperty"')) return equal(actual, value);
    try {
      return this.apply({ op: "test", path: this.plain(tokens), value }).test === true;
    } catch (error) {
      if (error instanceof fastJsonPatch().JsonPatchError) return false;
      throw error;
    }
  }

  write(op: "add" | "replace" | "remove", tokens: readonly string[], value: Json = null): void {
    const token = tokens.at(-1);
    if (token === undefined && op === "remove")
      throw new InputError('to remove the whole object, use the strategic patch "$patch: delete"');
    if (token !== undefined) {
      const parent = this.get(tokens.slice(0, -1), tokens);
      if (op !== "add") this.get(tokens);
      else if (!acceptsNew(parent, token)) throw this.missing(tokens, tokens.length - 1);
      const writable = this.writable(tokens.slice(0, -1));
      if (Array.isArray(writable) && op !== "replace") spend(writable.length / 16);
      // Once it is an own property, assigning to `__proto__` sets data.
      if (token === "__proto__" && isMap(writable)) put(writable, token, null);
    }
    this.root = this.apply({ op, path: this.plain(tokens, op === "add"), value }).newDocument;
  }

  /** Makes every container read-only again, so that one can safely stand in two places. */
  freeze(): void {
    this.copies = new WeakSet();
  }

  private apply(operation: FastJsonPatch.Operation): FastJsonPatch.OperationResult<Json> {
    const [validates, mutates, bansProto] = [false, true, false];
    return fastJsonPatch().applyOperation(this.root, operation, validates, mutates, bansProto);
  }

  /** The pointer with each negative index counted from the start. To insert at -1 is to append. */
  private plain(tokens: readonly string[], inserts = false): string {
    let parent: Json | undefined = this.root;
    const positions = tokens.map((token, depth) => {
      const room = inserts && depth === tokens.length - 1 ? 1 : 0;
      const position = Array.isArray(parent) ? positionOfToken(token, parent.length + room) : undefined;
      parent = childAtToken(parent, token);
      return position ?? token;
    });
    return formatPointer(positions);
  }

  private writable(tokens: readonly string[]): Container {
    let parent = (this.root = this.copy(this.root as Container));
    for (const token of tokens) {
      const child = this.copy(childAtToken(parent, token) as Container);
      if (Array.isArray(parent)) parent[positionOfToken(token, parent.length) ?? 0] = child;
      else put(parent, token, child);
      parent = child;
    }
    return parent;
  }

  private copy(container: Container): Container {
    if (this.copies.has(container)) return container;
    const copy = copyOf(container);
    this.copies.add(copy);
    return copy;
  }

  private missing(tokens: readonly string[], depth: number): InputError {
    const parent = this.find(tokens.slice(0, depth));
    const place = formatPointer(tokens.slice(0, depth)) || "the object";
    const absent = formatPointer(tokens.slice(0, depth + 1));
    return new InputError(`${absent} does not exist; ${place} ${describeContents(parent)}${this.hint(tokens, depth)}`);
  }

  private hint(tokens: readonly string[], depth: number): string {
    const parent = this.find(tokens.slice(0, depth));
    const token = tokens[depth] ?? "";
    if (Array.isArray(parent)) {
      if (token === "*") return "; for every element, use paths with [*]";
      return listIndex(token) === undefined ? '; use an index from 0, or "-" to append' : "";
    }
    if (!isMap(parent)) return "";
    if (token.includes(".") && depth === tokens.length - 2) {
      return `; a "/" inside a key is written ~1, as in ${token}~1${tokens.at(-1) ?? ""}`;
    }
    const similar = didYouMean(token, Object.keys(parent));
    if (similar || depth === tokens.length - 1) return similar;
    if (tokens.at(-1) !== "-") return "; add it first, or use a strategic patch";
    const list = formatPath(pathOfTokens(this.root, tokens.slice(0, -1)));
    return `; to append to a list that may be absent, use paths: [{operation: modify, type: slice, path: '${list}', value: [...]}]`;
  }
}

function acceptsNew(parent: Json, token: string): boolean {
  if (!Array.isArray(parent)) return isMap(parent);
  return token === "-" || positionOfToken(token, parent.length + 1) !== undefined;
}
