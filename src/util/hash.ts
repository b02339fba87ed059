import { hash } from "node:crypto";

export function sha256(data: string | Uint8Array): string {
  return hash("sha256", data);
}

/** Short enough to keep one per object in a status. Stored inventories hold these, so the length must not change. */
export function shortHash(text: string): string {
  return sha256(text).slice(0, 16);
}
