import { checkFragileNull, checkUntargeted } from "../../patch/checks/static-checks.js";
import type { Diagnostic } from "../../patch/diagnostic.js";
import type { CheckInput } from "./check.js";

/** Notes on entries that are valid, but may not mean what their author thinks. */
export function checkEntries({ rendered }: CheckInput): Diagnostic[] {
  const entries = new Set(rendered?.applications.map(({ entry }) => entry));
  return [...entries].flatMap((entry) => [...checkUntargeted(entry), ...checkFragileNull(entry)]);
}
