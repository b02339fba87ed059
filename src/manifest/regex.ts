import type * as Re2 from "re2js";
import { LimitError } from "../util/errors.js";
import { lazyModule } from "../util/lazy.js";
import { spend } from "../util/work.js";
import { MAX_PATTERN_SIZE } from "./limits.js";

const re2 = lazyModule<typeof Re2>("re2js");

const TOKEN = /\\Q.*?(?:\\E|$)|\\[pPx]\{[^}]*\}|\\.|\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*\]|\{\d+(?:,\d*)?\}|./gs;
/** A class of Unicode characters is slow to build, above all when its case is ignored. */
const UNICODE = /\\[pP]|\\x\{|[^\0-\x7f]/g;
const UNICODE_SIZE = 100;
const FOLDED_RANGE = /-(?:\\x\{|[^\0-\x7f])/g;
const FOLDED_RANGE_SIZE = 5000;

/** About the length of an RE2 expression with each `{n}` written out, which is what compiling it does. */
export function patternSize(pattern: string): number {
  if (pattern.length > MAX_PATTERN_SIZE) return pattern.length;
  const outer: number[] = [];
  let [size, last] = [0, 0];
  for (const token of pattern.match(TOKEN) ?? []) {
    if (token === "(") {
      outer.push(size);
      [size, last] = [0, 0];
    } else if (token === ")") {
      last = size + 2;
      size = (outer.pop() ?? 0) + last;
    } else if (/^\{\d/.test(token)) {
      const more = last * (Math.max(1, ...(token.match(/\d+/g) ?? []).map(Number)) - 1);
      [size, last] = [size + more, last + more];
    } else {
      last = token.startsWith("\\Q") ? token.length : 1;
      size += last;
    }
  }
  const ranges = /\(\?[a-zU]*i/.test(pattern) ? (pattern.match(FOLDED_RANGE)?.length ?? 0) : 0;
  const classes = (pattern.match(UNICODE)?.length ?? 0) * UNICODE_SIZE + ranges * FOLDED_RANGE_SIZE;
  return outer.reduce((sum, part) => sum + part, Math.max(size, pattern.length) + classes);
}

/** Compiles an RE2 expression, or throws. The result starts a search of a text, in time that is linear in its length. */
export function compilePattern(pattern: string): (text: string) => Re2.Matcher {
  const size = patternSize(pattern);
  if (size > MAX_PATTERN_SIZE) {
    const limit = MAX_PATTERN_SIZE.toLocaleString("en");
    throw new LimitError(`the expression is longer than the limit of ${limit} characters, with each {n} written out`);
  }
  spend(500 + 30 * size);
  const expression = re2().RE2JS.compile(pattern);
  // Unlike `expression.matches`, a Matcher keeps no cache of states, which may take 8 MB for each expression.
  return (text) => {
    spend(20 + size * text.length);
    return expression.matcher(text);
  };
}

/** A pattern that matches only this text. */
export function literalPattern(text: string): string {
  return text.replace(/[\\^$.|?*+()[\]{}]/g, "\\$&");
}
