import { providerTitle, type Provider } from "../../api/provider.js";
import type { Json } from "../../manifest/json.js";
import { formatDiagnostic } from "../../patch/diagnostic.js";
import type { Reviewed } from "../../review/summary/summary.js";

/** One Provider's summary and diagnostics, for scripts. A member of an upgrade of several also has its turn, from 1. */
export function asJson({ review, summary }: Reviewed, order: readonly Provider[][]): Json {
  const turn = order.findIndex((group) => group.includes(review.provider)) + 1 || undefined;
  const diagnostics = review.diagnostics.map((diagnostic) => ({
    severity: diagnostic.severity,
    code: diagnostic.code,
    message: formatDiagnostic(diagnostic),
  }));
  const redacted = JSON.stringify(
    { provider: providerTitle(review.provider), turn, summary, diagnostics },
    (_, value) => (typeof value === "string" ? review.mask.redact(value) : (value as unknown)),
  );
  return JSON.parse(redacted) as Json;
}
