import type { Json } from "../json.js";
import { scalarText } from "../path.js";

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
