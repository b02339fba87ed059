import { printable } from "./terminal.js";

/** GitHub refuses a comment of more than 65,536 characters. The rest is room for a marker that a workflow adds. */
export const LONGEST_COMMENT = 65_000;

/** A fence that is longer than any run of backticks in the text, so that the text cannot end it. */
function fenceFor(text: string, shortest: number): string {
  const longestRun = (text.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length), 0);
  return "`".repeat(Math.max(shortest, longestRun + 1));
}

/**
 * Users' text as a code span. Escapes would not do: GitHub makes links of `@name`, `#1` and addresses even where each
 * character is escaped, but never inside code.
 */
export function code(text: string): string {
  const line = printable(text).replace(/[\n\u2028\u2029]/g, " ");
  const fence = fenceFor(line, 1);
  const padding = /^[ `]|[ `]$|^$/.test(line) ? " " : "";
  return fence + padding + line + padding + fence;
}

/** Users' lines as a block of code. */
export function codeBlock(language: string, lines: readonly string[]): string {
  const text = printable(lines.join("\n"));
  const fence = fenceFor(text, 3);
  return `${fence}${language}\n${text}\n${fence}`;
}

/** As many of the first lines as fit in `room` characters, counting a line break after each. */
export function linesThatFit(lines: readonly string[], room: number): string[] {
  let used = 0;
  const firstOver = lines.findIndex((line) => (used += line.length + 1) > room);
  return lines.slice(0, firstOver === -1 ? undefined : firstOver);
}
