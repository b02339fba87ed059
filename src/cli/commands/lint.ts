import { isProviderKind } from "../../api/kinds.js";
import { asProvider, type Provider } from "../../api/provider.js";
import { readProvider, schemaProblems } from "../../api/validate.js";
import { InputError } from "../../util/errors.js";
import { displayName, namespaceOf, type KubeObject } from "../../manifest/object.js";
import { count } from "../../util/text.js";
import { YamlError } from "../../manifest/yaml/read.js";
import { diagnosticOfError } from "../../patch/blame.js";
import { formatDiagnostic, warning, type Diagnostic, type Severity } from "../../patch/diagnostic.js";
import { settingOrigin } from "../../patch/origin.js";
import { expandFolders, readFile } from "../files.js";
import type { ProviderFlags } from "../flags.js";
import { checkProvider, type Checked } from "../lint/check-provider.js";
import type { Finding } from "../lint/finding.js";
import { positionOfPlace, Written } from "../lint/positions.js";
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
  const problems = [...identityProblems(object, flags), ...schemaProblems(object)];
  const provider = problems.length > 0 ? asProvider(object) : readProvider(object, flags.namespace);
  const { diagnostics, redact = (text: string): string => text } =
    problems.length > 0 ? { diagnostics: problems } : await checkAmong(provider, written, all, flags);
  return diagnostics.map((diagnostic) => ({
    ...positionOfPlace(diagnostic, provider, written, all),
    severity: diagnostic.severity,
    code: diagnostic.code,
    message: redact(formatDiagnostic(diagnostic)),
    provider: displayName(object),
  }));
}

function identityProblems(object: KubeObject, flags: LintFlags): Diagnostic[] {
  try {
    checkProviderIdentity(object, flags.namespace);
    return [];
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const origin = settingOrigin([isProviderKind(object.kind) ? "apiVersion" : "kind"]);
    return [{ ...diagnosticOfError("invalid-spec", error), origin }];
  }
}

async function checkAmong(
  provider: Provider,
  written: Written,
  all: readonly Written[],
  flags: LintFlags,
): Promise<Checked> {
  const objects = all.map((one) => one.object);
  const checked = await checkProvider(provider, new Workspace(objects, flags), flags);
  const isTwin = ({ object: other }: Written): boolean =>
    displayName(other) === displayName(written.object) &&
    (namespaceOf(other) || (flags.namespace ?? "default")) === provider.metadata.namespace;
  if (all.find(isTwin) === written) return checked;
  const repeated = warning("repeated", settingOrigin(["metadata", "name"]), givenTwice(provider));
  return { ...checked, diagnostics: [...checked.diagnostics, { ...repeated, form: "sentence" }] };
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
