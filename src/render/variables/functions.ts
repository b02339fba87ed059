import { InputError, LimitError } from "../../util/errors.js";
import { compilePattern, literalPattern } from "../../manifest/regex.js";

type VariableFunction = (value: string, ...args: string[]) => string;

const orDefault: VariableFunction = (value, word = "") => value || word;
const reverse = (text: string): string => [...text].reverse().join("");

/** By operator. These follow clusterctl, which is not a shell: `:+` and `:?` are defaults too. */
export const VARIABLE_FUNCTIONS: Record<string, VariableFunction> = {
  "": (value) => value,
  length: (value) => String(Buffer.byteLength(value)),
  ...Object.fromEntries(["=", ":=", ":-", ":?", ":+"].map((operator) => [operator, orDefault])),
  "^": (value) => value.replace(/^./su, (first) => first.toUpperCase()),
  ",": (value) => value.replace(/^./su, (first) => first.toLowerCase()),
  "^^": (value) => value.toUpperCase(),
  ",,": (value) => value.toLowerCase(),
  "^,": (value) => value,
  ",^": (value) => value,
  ":": substring,
  "#": (value, glob = "") => trimPrefix(value, glob, false),
  "##": (value, glob = "") => trimPrefix(value, glob, true),
  "%": (value, glob = "") => reverse(trimPrefix(reverse(value), reverse(glob), false)),
  "%%": (value, glob = "") => reverse(trimPrefix(reverse(value), reverse(glob), true)),
  "/": (value, from = "", to = "") => value.replace(from, () => to),
  "//": (value, from = "", to = "") => value.replaceAll(from, () => to),
  "/#": (value, from = "", to) => (to !== undefined && value.startsWith(from) ? to + value.slice(from.length) : value),
  "/%": (value, from = "", to) =>
    to !== undefined && value.endsWith(from) ? value.slice(0, value.length - from.length) + to : value,
};

function substring(value: string, ...args: string[]): string {
  if (!args.every((arg) => /^[-+]?\d+$/.test(arg))) return value;
  const [offset = 0, length = Infinity] = args.map(Number);
  if (length < 0) throw new InputError("a substring's length cannot be negative");
  return Buffer.from(value).subarray(offset).subarray(0, length).toString();
}

function trimPrefix(value: string, glob: string, longest: boolean): string {
  const tokens: string[] = glob.match(/\\.|\[[^\]]+\]|./gsu) ?? [];
  if (tokens.includes("[")) return value;
  // clusterctl never tries the empty prefix, so the shortest that stars alone match is one character.
  if (!longest && tokens.length > 0 && tokens.every((token) => token === "*")) return value.slice(1);
  const parts = tokens.map((token) => {
    if (token === "*") return longest ? ".*" : ".*?";
    if (token === "?") return ".";
    return token.startsWith("[") ? token : literalPattern(token.replace(/^\\(?=.)/s, ""));
  });
  let search;
  try {
    search = compilePattern(`(?s)${parts.join("")}`);
  } catch (error) {
    throw error instanceof LimitError ? error : new InputError("the pattern is not a valid glob");
  }
  const matcher = search(value);
  return matcher.lookingAt() ? value.slice(matcher.end()) : value;
}
