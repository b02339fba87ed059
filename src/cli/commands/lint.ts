import { readProvider, schemaProblems } from "../../api/validate.js";
import { InputError } from "../../util/errors.js";
import { displayName, namespaceOf } from "../../manifest/object.js";
import { count } from "../../util/text.js";
import { YamlError } from "../../manifest/yaml/read.js";
import { expandFolders, readFile } from "../files.js";
import type { ProviderFlags } from "../flags.js";
import { checkProvider } from "../lint/check-provider.js";
import type { Finding, Severity } from "../lint/finding.js";
import { positionOfRemark, Written } from "../lint/positions.js";
import { repeatedKeys } from "../lint/repeated-keys.js";
import { paint, printable, printLines, printObjects } from "../output.js";
import { checkProviderIdentity, givenTwice, looksLikeProvider, NO_PROVIDER, Workspace } from "../workspace.js";

interface LintFlags extends ProviderFlags {
  toVersion?: string;
  strict?: boolean;
  output: "text" | "json" | "github";
}

export default async function lint(flags: LintFlags): Promise<number> {
  const findings: Finding[] = [];
  const all: Written[] = [];
  for (const file of await Promise.all(expandFolders(flags.filename).map(readFile))) {
    try {
      all.push(...Written.allIn(file));
      findings.push(...repeatedKeys(file));
    } catch (error) {
      if (!(error instanceof YamlError)) throw error;
      findings.push({
        file: file.name,
        line: error.line,
        severity: "error",
        code: "invalid-yaml",
        message: error.reason,
      });
    }
  }
  const providers = all.filter(({ object }) => looksLikeProvider(object));
  if (providers.length === 0 && findings.length === 0) throw new InputError(NO_PROVIDER);
  for (const written of providers)
    findings.push(
      ...(await findingsOf(written, all, flags)).sort((a, b) => a.file.localeCompare(b.file) || a.line - b.line),
    );

  const amount = (severity: Severity): number => findings.filter((finding) => finding.severity === severity).length;
  if (flags.output === "json")
    printObjects(
      findings.map((finding) => ({ ...finding })),
      "json",
    );
  else printLines(findings.map(flags.output === "github" ? asAnnotation : asText));
  if (flags.output === "text")
    process.stderr.write(
      `${count(providers.length, "Provider")} checked: ${count(amount("error"), "error")}, ${count(amount("warning"), "warning")}\n`,
    );
  return amount("error") > 0 || (flags.strict && amount("warning") > 0) ? 1 : 0;
}

async function findingsOf(written: Written, all: readonly Written[], flags: LintFlags): Promise<Finding[]> {
  const { object } = written;
  const problems = schemaProblems(object);
  try {
    checkProviderIdentity(object, flags.namespace);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    problems.unshift({ path: [/^unknown kind/.test(error.message) ? "kind" : "apiVersion"], message: error.message });
  }
  if (problems.length > 0) {
    return problems.map(({ path, message }) => ({
      ...written.positionOf(path),
      severity: "error",
      code: "invalid-spec",
      message,
      provider: displayName(object),
    }));
  }
  const provider = readProvider(object, flags.namespace);
  const remarks = await checkProvider(
    provider,
    new Workspace(
      all.map((one) => one.object),
      flags,
    ),
    flags,
  );
  const isTwin = ({ object: other }: Written): boolean =>
    displayName(other) === displayName(object) &&
    (namespaceOf(other) || (flags.namespace ?? "default")) === provider.metadata.namespace;
  if (all.find(isTwin) !== written)
    remarks.push({ severity: "warning", code: "repeated", message: givenTwice(provider), at: ["metadata", "name"] });
  return remarks.map((remark) => {
    const { severity, code, message } = remark;
    return {
      ...positionOfRemark(remark, provider, written, all),
      severity,
      code,
      message,
      provider: displayName(object),
    };
  });
}

function asText({ file, line, severity, code, message }: Finding): string {
  const style = ({ error: "red", warning: "yellow", note: "dim" } as const)[severity];
  return `${printable(file)}:${line}: ${paint(style, severity)}: ${printable(message)} [${code}]`;
}

/** A workflow command. Its escapes keep a message from ending the line and starting another command. */
function asAnnotation({ file, line, severity, code, message }: Finding): string {
  const escape = (text: string, special: RegExp): string => text.replace(special, encodeURIComponent);
  return `::${severity === "note" ? "notice" : severity} file=${escape(file, /[%\r\n:,]/g)},line=${line},title=${code}::${escape(message, /[%\r\n]/g)}`;
}
