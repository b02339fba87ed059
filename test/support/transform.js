// Jest runs a test in a sandbox, where each read of a global such as `Object` is a slow call into Node.js. Code that
// walks large releases does little else, so each module gets the usual globals as constants of its own.
import { createTransformer } from "@swc/jest";

const GLOBALS = "const { Array, Map, Math, Number, Object, Set, String } = globalThis;";
const swc = createTransformer({ jsc: { target: "es2023", parser: { syntax: "typescript" } } });

// They go on the first line, so that the source map's line numbers hold.
const withGlobals = ({ code, map }) => ({ code: GLOBALS + code, map });

export default {
  getCacheKey: (...args) => swc.getCacheKey(GLOBALS + args[0], ...args.slice(1)),
  process: (...args) => withGlobals(swc.process(...args)),
  processAsync: async (...args) => withGlobals(await swc.processAsync(...args)),
};
