/** A fault in what the user supplied. Its message is complete: no stack trace helps, and neither does a retry. */
export class InputError extends Error {
  override name = "InputError";
}

/** The input is too large, and may be sound otherwise. */
export class LimitError extends InputError {}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Runs `action`, putting `context` in front of the message of any InputError. */
export function within<T>(context: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    if (error instanceof InputError) error.message = `${context}: ${error.message}`;
    throw error;
  }
}
