import { asStored, policyProblems, policySchemaProblems, type ProviderPolicy } from "../../api/provider-policy.js";
import { providerTitle, type Provider } from "../../api/provider.js";
import type { Mask } from "../../diff/mask.js";
import { displayName, nameOf } from "../../manifest/object.js";
import { formatDiagnostic, type Diagnostic } from "../../patch/diagnostic.js";
import type { MapPatchType } from "../../patch/entries.js";
import { atField, looksLikePolicy } from "../../review/provider-set.js";
import { listSome } from "../../util/text.js";
import type { Finding } from "./finding.js";
import { positionIn, type Written } from "./positions.js";

function findingIn(written: Written, diagnostic: Diagnostic, message = formatDiagnostic(diagnostic)): Finding {
  const { severity, code } = diagnostic;
  return { ...positionIn(written, diagnostic), severity, code, message, provider: displayName(written.object) };
}

/** The policies among the objects of the files. */
export class WrittenPolicies {
  readonly count: number;
  /** What is wrong with each by itself. */
  readonly findings: Finding[] = [];
  /** Those that can be applied. */
  readonly valid: ProviderPolicy[] = [];
  private readonly lastByName: Map<string, Written>;

  constructor(all: readonly Written[], defaultType: MapPatchType) {
    const policies = all.filter(({ object }) => looksLikePolicy(object));
    this.count = policies.length;
    this.lastByName = new Map(policies.map((written) => [nameOf(written.object), written]));
    for (const written of policies) {
      const { object } = written;
      const unfit = policySchemaProblems(object);
      const problems = unfit.length > 0 ? unfit : policyProblems(asStored(object), defaultType);
      this.findings.push(...problems.map((problem) => findingIn(written, problem)));
      const last = this.lastByName.get(nameOf(object)) ?? written;
      const detail = `${displayName(object)} is given twice, and only the last one counts`;
      if (last !== written)
        this.findings.push(findingIn(last, atField(["metadata", "name"], "warning", "repeated", detail)));
      else if (problems.length === 0) this.valid.push(asStored(object));
    }
  }

  /** For diagnostics whose origin is in a policy. One that holds for several Providers is said once, and names them. */
  locate(diagnostics: readonly (Diagnostic & { provider?: Provider })[], mask: Mask): Finding[] {
    const groups = new Map<string, { diagnostic: Diagnostic; providers: string[] }>();
    for (const diagnostic of diagnostics) {
      const key = `${diagnostic.code} ${formatDiagnostic(diagnostic)}`;
      const group = groups.get(key) ?? { diagnostic, providers: [] };
      if (diagnostic.provider) group.providers.push(providerTitle(diagnostic.provider));
      groups.set(key, group);
    }
    return [...groups.values()]
      .flatMap(({ diagnostic, providers }) => {
        const written = this.lastByName.get(diagnostic.origin?.policy ?? "");
        const whose = providers.length > 0 ? ` (for ${listSome(providers, 3)})` : "";
        return written ? [findingIn(written, diagnostic, mask.redact(formatDiagnostic(diagnostic) + whose))] : [];
      })
      .sort((a, b) => a.file.localeCompare(b.file) || a.line - b.line);
  }
}
