import { existsSync } from "node:fs";
import { join } from "node:path";
import { findProgram, ROOT } from "../../scripts/testbed/programs.js";
import { hasHistory } from "./released.js";

/** Third-party releases and conformance cases, kept beside the checkout and read in place. */
export const shared = (...parts) => join(ROOT, "..", "shared", ...parts);

/** The model-written files of test/inputs. */
export const testInput = (...parts) => join(ROOT, "test", "inputs", ...parts);

/** A release is tested with THOROUGH=1, which adds what takes minutes and seldom finds more. */
export const IS_THOROUGH = Boolean(process.env.THOROUGH);
export const thoroughTest = (...args) => (IS_THOROUGH ? test : test.skip)(...args);
/** Each kill costs the start of a process, so the long sequences are otherwise killed at every fourth write. */
export const WRITES_PER_KILL = IS_THOROUGH ? 1 : 4;

/**
 * `describe`, or a skipped one that says why. A need is "shared", "root", "history" (the released commits, in Git),
 * "THOROUGH=1" or a program. CI must have every program.
 */
export function describeWith(...needs) {
  const others = {
    shared: existsSync(shared()),
    "THOROUGH=1": IS_THOROUGH,
    root: process.getuid?.() === 0,
    history: !needs.includes("history") || hasHistory(),
  };
  const missing = needs.filter((need) => !(others[need] ?? findProgram(need)));
  if (missing.length === 0) return describe;
  if (process.env.CI && !missing.some((need) => need in others)) throw new Error(`CI lacks ${missing.join(", ")}`);
  return (name, body) => {
    process.stderr.write(`Skipped "${name}": needs ${missing.join(", ")}\n`);
    describe.skip(name, () => test("every case", body));
  };
}
