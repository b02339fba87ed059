import { InputError } from "../../util/errors.js";
import { integer } from "../json.js";

export type Scalar = null | boolean | number | bigint | string;

const words = (list: string, value: Scalar): [string, Scalar][] => list.split(" ").map((word) => [word, value]);

const KEYWORDS = new Map<string, Scalar>([
  ...words("y Y yes Yes YES on On ON true True TRUE", true),
  ...words("n N no No NO off Off OFF false False FALSE", false),
  ...words(" ~ null Null NULL", null),
  ...words(".inf .Inf .INF +.inf +.Inf +.INF -.inf -.Inf -.INF .nan .NaN .NAN", NaN),
]);
const INTEGER = /^([-+]?)(0[xX][\da-fA-F]+|0[oO][0-7]+|0[bB][01]+|0[0-7]*|[1-9]\d*)$/;
const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?$/;

/**
 * Types an unquoted scalar as Kubernetes does. That is neither YAML 1.1 nor 1.2: `yes` is true and `0644` is octal,
 * but dates and `1:30` stay strings. Infinities, which JSON cannot hold, come back as NaN.
 */
export function resolvePlain(text: string): Scalar {
  const keyword = text.length <= 5 ? KEYWORDS.get(text) : undefined;
  if (keyword !== undefined) return keyword;
  return /^[-+.\d]/.test(text) ? (resolveNumber(text.replaceAll("_", "")) ?? text) : text;
}

function resolveNumber(text: string): number | bigint | undefined {
  const [, sign, digits] = INTEGER.exec(text) ?? [];
  if (digits !== undefined && digits.length <= 80) {
    const magnitude = BigInt(/^0\d/.test(digits) ? `0o${digits}` : digits);
    const value = sign === "-" ? -magnitude : magnitude;
    if (value >= -(2n ** 63n) && value < 2n ** 64n) return integer(value);
  }
  const float = FLOAT.test(text) ? Number(text) : NaN;
  return Number.isFinite(float) ? float + 0 : undefined;
}

const TAG_ACCEPTS: Record<string, (value: Scalar) => boolean> = {
  "!!int": (value) => typeof value === "bigint" || Number.isInteger(value),
  "!!float": (value) => typeof value === "bigint" || typeof value === "number",
  "!!bool": (value) => typeof value === "boolean",
  "!!null": (value) => value === null,
};

/** Unknown tags leave the text as it is. */
export function resolveTagged(text: string, written: string): Scalar {
  const tag = written.replace(/^!<tag:yaml\.org,2002:(.*)>$/, "!!$1");
  if (tag === "!!binary") return Buffer.from(text, "base64").toString();
  const accepts = TAG_ACCEPTS[tag];
  if (!accepts) return text;
  const value = resolvePlain(text);
  if (!accepts(value)) throw new InputError(`the value does not fit its tag ${tag}`);
  return value;
}
