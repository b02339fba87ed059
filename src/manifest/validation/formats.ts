import { isIP } from "node:net";
import { suggestOneOf } from "../../util/suggest.js";
import type { Json } from "../json.js";
import { scalarText } from "../path.js";
import { isDnsSubdomain, isLabelKey, isLabelValue } from "../selector.js";

/** Says what is wrong with one value, or nothing. It never quotes the value, which may be a secret. */
export type Format = (value: Json) => string | undefined;

/** A value of another type passes, since the schema reports that. */
export function text(fits: RegExp | ((value: string) => boolean), message: string): Format {
  const test = fits instanceof RegExp ? (value: string) => fits.test(value) : fits;
  return (value) => (typeof value !== "string" || test(value) ? undefined : message);
}

export function between(least: number, most: number): Format {
  const message = most === Infinity ? `must be at least ${least}` : `must be from ${least} to ${most}`;
  return (value) => {
    const isNumber = typeof value === "number" || typeof value === "bigint";
    return isNumber && (value < least || value > most) ? message : undefined;
  };
}

export const atLeast = (least: number): Format => between(least, Infinity);

export function oneOf(...allowed: string[]): Format {
  return (value) =>
    allowed.includes(scalarText(value)) ? undefined : `not an allowed value${suggestOneOf(scalarText(value), allowed)}`;
}

export function allOf(...formats: Format[]): Format {
  return (value) => formats.map((format) => format(value)).find(Boolean);
}

export const maxLength = (most: number): Format =>
  text((value) => value.length <= most, `must be at most ${most} characters`);

export const maxItems =
  (most: number): Format =>
  (value) =>
    Array.isArray(value) && value.length > most ? `must have at most ${most} entries` : undefined;

export const notEmpty: Format = (value) => (value === "" ? "must not be empty" : undefined);
export const nonNegative = atLeast(0);
/** Server-side apply wraps a number that is too large for its field, and so makes it negative. */
export const nonNegative32: Format = (value) => nonNegative(value) ?? between(0, 2 ** 31 - 1)(value);
export const portNumber = between(1, 65535);
export const fileMode: Format = (value) => between(0, 0o777)(value) && "must be from 0 to 0777 in octal, which is 511";

export const dnsLabel = text(
  /^[a-z\d](?:[a-z\d-]{0,61}[a-z\d])?$/,
  'must be at most 63 lower-case letters, digits and "-", and start and end with a letter or digit',
);
export const dns1035Label = allOf(dnsLabel, text(/^[a-z]/, "must start with a letter"));
export const dnsSubdomain = text(
  isDnsSubdomain,
  'must be at most 253 lower-case letters, digits, "-" and ".", and start and end with a letter or digit',
);
export const labelKey = text(
  isLabelKey,
  'must be a name of at most 63 letters, digits, "-", "_" and ".", with an optional prefix such as "example.com/"',
);
export const labelValue = text(
  isLabelValue,
  'must be at most 63 letters, digits, "-", "_" and ".", and start and end with a letter or digit',
);
export const annotationKey: Format = (value) => labelKey(scalarText(value).toLowerCase());
export const pathSegment = text(/^(?!\.\.?$)[^/%]*$/, 'must not be "." or "..", or hold "/" or "%"');
export const dataKey = text(
  /^(?!\.$|\.\.)[\w.-]{1,253}$/,
  'must be at most 253 letters, digits, "-", "_" and ".", and not start with ".."',
);
export const envName = text(/^[ -<>-~]+$/, 'must be printable ASCII characters other than "="');

export const portName = text(
  /^(?=.*[a-z])(?!.*--)[a-z\d](?:[a-z\d-]{0,13}[a-z\d])?$/,
  'must be at most 15 lower-case letters, digits and "-", with at least one letter; a port number takes no quotes',
);
export const portNumberOrName = allOf(portNumber, portName);
export const countOrPercent = allOf(
  nonNegative,
  text(/^\d+%$/, 'must be a whole number, or a percentage such as "25%"'),
);
export const countOrPercentTo100 = allOf(
  countOrPercent,
  text((value) => parseInt(value) <= 100, "must not be above 100%"),
);

export const noBacksteps = text((path) => !path.split("/").includes(".."), 'must not hold ".."');
export const relativePath = allOf(text(/^(?!\/)/, "must be a relative path"), noBacksteps);
export const projectedPath = allOf(relativePath, text(/^(?!\.\.)/, 'must not start with ".."'));
export const absolutePath = text(/^\//, "must be an absolute path");

/** The server tolerates leading zeros in older fields, and Node.js does not. */
const isAddress = (value: string): boolean => isIP(value.replace(/(?<=^|\.)0+(?=\d)/g, "")) !== 0;

export const ipAddress = text(isAddress, "must be an IP address");
export const cidr = text((value) => {
  const [, address = "", bits] = /^(.+)\/(\d+)$/.exec(value) ?? [];
  return isAddress(address) && Number(bits) <= (address.includes(":") ? 128 : 32);
}, "must be an address range such as 10.0.0.0/8");

export const base64 = text((value) => {
  const joined = value.replace(/[\r\n]/g, "");
  return joined.length % 4 === 0 && /^[A-Za-z\d+/]*={0,2}$/.test(joined);
}, "must be base64");

export const timestamp = text(
  /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[-+]\d\d:\d\d)$/,
  "must be a time such as 2030-01-01T00:00:00Z",
);

const DECIMAL = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/** The amount that a quantity stands for, or NaN. It is rounded, so that 100m and 0.1 compare as equal. */
export function amountOf(quantity: Json | undefined): number {
  const [, digits, suffix = ""] = /^([-+]?[\d.]+(?:[eE][-+]?\d+)?)(.*)$/.exec(scalarText(quantity ?? "").trim()) ?? [];
  let scale = NaN;
  if (DECIMAL.includes(suffix)) scale = 1000 ** (DECIMAL.indexOf(suffix) - 3);
  if (BINARY.includes(suffix)) scale = 1024 ** (BINARY.indexOf(suffix) + 1);
  return Number((Number(digits) * scale).toPrecision(15));
}
