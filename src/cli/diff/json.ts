import { providerTitle } from "../../api/provider.js";
import type { Reviewed } from "../../engine/review/summary/summary.js";
import type { Json } from "../../manifest/json.js";
import { formatDiagnostic } from "../../patch/diagnostic.js";

/** One Provider's summary and diagnostics, for scripts. */
export function asJson({ review, summary }: Reviewed): Json {
  const diagnostics = review.diagnostics.map((diagnostic) => ({
    severity: diagnostic.severity,
    code: diagnostic.code,
    message: formatDiagnostic(diagnostic),
  }));
  const redacted = JSON.stringify({ provider: providerTitle(review.provider), summary, diagnostics }, (_, value) =>
    typeof value === "string" ? review.mask.redact(value) : (value as unknown),
  );
  return JSON.parse(redacted) as Json;
}
