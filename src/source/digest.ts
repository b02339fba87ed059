import { createHash } from "node:crypto";
import { InputError } from "../util/errors.js";
import { sha256 } from "../util/hash.js";

export const digestOf = (content: string | Uint8Array): string => `sha256:${sha256(content)}`;

/** The digest of `content`, by the algorithm that `expected` uses. */
export function digestLike(expected: string, content: string | Uint8Array): string {
  if (expected.startsWith("sha256:")) return digestOf(content);
  if (expected.startsWith("sha512:")) return `sha512:${createHash("sha512").update(content).digest("hex")}`;
  throw new InputError(`digest ${expected} is neither sha256 nor sha512`);
}

/** Whether the file that `text` was read from has this digest. Reading it dropped any byte order mark. */
export function hasDigest(text: string, digest: string): boolean {
  return digestLike(digest, text) === digest || digestLike(digest, `\ufeff${text}`) === digest;
}
