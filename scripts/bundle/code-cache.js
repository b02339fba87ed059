import { readFileSync, writeFileSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import { Script } from "node:vm";
import { cachePathOf, wrapModule } from "./chunk-format.js";

/** Stores each chunk's bytecode beside it, so that a start need not parse or compile. */
export function writeCodeCaches(chunks) {
  // V8 would compile a function only at its first call, and leave it out of the cache.
  setFlagsFromString("--no-lazy");
  const scripts = chunks.map((filename) => new Script(wrapModule(readFileSync(filename, "utf8")), { filename }));
  // A cache records V8's flags, and is refused under any others.
  setFlagsFromString("--lazy");
  chunks.forEach((chunk, index) => writeFileSync(cachePathOf(chunk), scripts[index].createCachedData()));
}
