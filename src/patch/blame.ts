import { within } from "../util/errors.js";
import type { Diagnostic, Place } from "./diagnostic.js";
import type { Origin } from "./origin.js";
import type { Code } from "./codes.js";

// Kept beside the errors, so that an error of any class can have a place, and printing one does not print a patch.
const places = new WeakMap<Error, Place>();

/** Records what an error is about, and returns the error. What an inner step recorded is more exact, and stays. */
export function blame<E>(error: E, place: Place): E {
  if (error instanceof Error) places.set(error, { ...place, ...places.get(error) });
  return error;
}

/** Runs `action`, and records `place` on whatever it throws. */
export function blaming<T>(place: Place, action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw blame(error, place);
  }
}

/** Runs a step, and names it in the message and in the place of whatever it throws. */
export function inStep<T>(origin: Origin, action: () => T): T {
  return blaming({ origin }, () => within(origin.title, action));
}

/** All that is recorded on an error and on its causes. */
export function placeOfError(error: unknown): Place {
  return error instanceof Error ? { ...places.get(error), ...placeOfError(error.cause) } : {};
}

export function diagnosticOfError(code: Code, error: Error): Diagnostic {
  return { code, severity: "error", ...placeOfError(error), detail: error.message, form: "sentence" };
}
