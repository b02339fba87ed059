import type { Severity } from "../../patch/diagnostic.js";
import { count, truncate } from "../../util/text.js";
import { code, linesThatFit, LONGEST_COMMENT } from "../output/markdown.js";
import { paint, printable, printLines, printObjects } from "../output/terminal.js";
import type { Finding } from "./finding.js";

export type LintFormat = "text" | "json" | "github" | "markdown";

const STYLES = { error: "red", warning: "yellow", note: "dim" } as const;
const LONGEST_MESSAGE = 2000;

export function countOf(findings: readonly Finding[], severity: Severity): number {
  return findings.filter((finding) => finding.severity === severity).length;
}

export function printFindings(findings: readonly Finding[], providers: number, format: LintFormat): void {
  const [errors, warnings] = [countOf(findings, "error"), countOf(findings, "warning")];
  const totals = `${count(providers, "Provider")} checked: ${count(errors, "error")}, ${count(warnings, "warning")}`;
  if (format === "json") {
    const plain = findings.map((finding) => ({ ...finding }));
    printObjects(plain, "json");
  } else if (format === "markdown") {
    printLines(asComment(findings, totals));
  } else {
    printLines(findings.map(format === "github" ? asAnnotation : asText));
  }
  if (format === "text") process.stderr.write(`${totals}\n`);
}

function asText({ file, line, severity, code, message }: Finding): string {
  return `${printable(file)}:${line}: ${paint(STYLES[severity], severity)}: ${printable(message)} [${code}]`;
}

/** A workflow command. Its escapes keep a message from ending the line and starting another command. */
function asAnnotation({ file, line, severity, code, message }: Finding): string {
  const escape = (text: string, special: RegExp): string => text.replace(special, encodeURIComponent);
  const level = severity === "note" ? "notice" : severity;
  return `::${level} file=${escape(file, /[%\r\n:,]/g)},line=${line},title=${code}::${escape(message, /[%\r\n]/g)}`;
}

/** Errors come first, so that a comment which has to be cut loses the least. */
function asComment(findings: readonly Finding[], totals: string): string[] {
  const items = Object.keys(STYLES)
    .flatMap((severity) => findings.filter((finding) => finding.severity === severity))
    .map(({ file, line, severity, code: name, message }) => {
      const place = code(`${file}:${line}`);
      return `- **${severity}** (${name}) at ${place}: ${code(truncate(message, LONGEST_MESSAGE))}`;
    });
  const heading = [`**${totals}**`, ""];
  const rest = (left: number): string[] => ["", `This comment has no room for ${count(left, "more finding")}.`];
  const shown = linesThatFit(items, LONGEST_COMMENT - [...heading, ...rest(items.length), ""].join("\n").length);
  return [...heading, ...shown, ...(shown.length < items.length ? rest(items.length - shown.length) : [])];
}
