#!/usr/bin/env node
// Becomes dist/cli/main.cjs. It loads the chunks beside it as `require` would, but with their cached bytecode.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { debuglog } from "node:util";
import { Script } from "node:vm";
import { cachePathOf, wrapModule } from "./chunk-format.js";

// As with any module, NODE_DEBUG=module shows what is loaded.
const debug = debuglog("module");
const chunks = new Map();

function load(specifier) {
  if (!specifier.endsWith(".cjs")) return require(specifier);
  if (!chunks.has(specifier)) {
    const filename = join(__dirname, specifier);
    const cache = cachePathOf(filename);
    const cachedData = existsSync(cache) ? readFileSync(cache) : undefined;
    const script = new Script(wrapModule(readFileSync(filename, "utf8")), { filename, cachedData });
    debug("load %s, %s", specifier, script.cachedDataRejected === false ? "from bytecode" : "compiled");
    const chunk = { exports: {} };
    script.runInThisContext()(chunk, chunk.exports, load, filename, __dirname);
    chunks.set(specifier, chunk.exports);
  }
  return chunks.get(specifier);
}

load("./program.cjs");
