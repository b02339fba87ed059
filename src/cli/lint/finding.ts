import type { Severity } from "../../patch/diagnostic.js";
import type { Code } from "../../patch/codes.js";

export interface Position {
  file: string;
  line: number;
}

/** A diagnostic as `lint` prints it: with its file and line, and its text made and redacted. */
export interface Finding extends Position {
  severity: Severity;
  code: Code;
  message: string;
  provider?: string;
}
