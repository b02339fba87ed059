import { createRequire } from "node:module";

/** Loads a CommonJS module on first use. Start-up is a large part of an offline command's time. */
export function lazyModule<T>(specifier: string): () => T {
  let loaded: T | undefined;
  return () => (loaded ??= createRequire(import.meta.url)(specifier) as T);
}
