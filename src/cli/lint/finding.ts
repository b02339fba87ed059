import type { Severity } from "../../patch/diagnostic.js";

export interface Position {
  file: string;
  line: number;
}

/** A diagnostic as `lint` prints it: with its file and line, and its text made and redacted. */
export interface Finding extends Position {
  severity: Severity;
  code: string;
  message: string;
  provider?: string;
}
