// What the build and the launcher must agree on.

export const wrapModule = (source) => `(function (module, exports, require, __filename, __dirname) {${source}\n})`;

/** Bytecode suits only the build of Node.js that made it. Any other finds no cache, and compiles the chunk. */
export const cachePathOf = (chunk) => `${chunk}.${process.version}-${process.platform}-${process.arch}.cache`;
