import type * as Re2 from "re2js";
import { InputError } from "../../util/errors.js";
import { lazyModule } from "../../util/lazy.js";

const re2 = lazyModule<typeof Re2>("re2js");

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
  const { RE2JS } = re2();
  const parts = tokens.map((token) => {
    if (token === "*" || token === "?") return token === "*" ? ".*" : ".";
    return token.startsWith("[") ? token : RE2JS.quote(token.replace(/^\\(?=.)/s, ""));
  });
  let pattern: Re2.RE2JS;
  try {
    pattern = RE2JS.compile(parts.join(""), RE2JS.DOTALL);
  } catch {
    throw new InputError("the pattern is not a valid glob");
  }
  for (let step = 0; step < value.length; step++) {
    const end = longest ? value.length - step : step + 1;
    if (pattern.matches(value.slice(0, end))) return value.slice(end);
  }
  return value;
}
