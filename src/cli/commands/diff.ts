import { providerTitle } from "../../api/provider.js";
import { formatDiagnostic } from "../../patch/diagnostic.js";
import type { Review } from "../../review/review.js";
import { rollOrderOf } from "../../review/summary/order.js";
import { isDifferent, summarize } from "../../review/summary/summary.js";
import { asComment } from "../diff/comment.js";
import type { DiffFlags } from "../diff/flags.js";
import { asJson } from "../diff/json.js";
import { asText, orderAsText } from "../diff/text.js";
import { printable, printLines, printObjects } from "../output/terminal.js";

export default async function diff(flags: DiffFlags): Promise<number> {
  const { output, full = false } = flags;
  const source = await (flags.against || flags.toVersion ? import("../diff/offline.js") : import("../diff/cluster.js"));
  const reviews = await source.review(flags);
  const all = reviews.map((review) => ({ review, summary: summarize(review) }));
  const order = rollOrderOf(reviews);
  if (output === "json")
    printObjects(
      all.map((one) => asJson(one, order)),
      "json",
    );
  else if (output === "markdown") printLines(asComment(all, order, full));
  else printLines([...all.flatMap((one) => asText(one, full)), ...orderAsText(order)]);
  // After the diff, so that a long one does not scroll them away.
  for (const review of reviews) printDiagnostics(review);
  if (reviews.some(({ diagnostics }) => diagnostics.some(({ severity }) => severity === "error"))) return 2;
  return all.some(isDifferent) ? 1 : 0;
}

function printDiagnostics({ provider, diagnostics, mask }: Review): void {
  for (const diagnostic of diagnostics) {
    const text = `${providerTitle(provider)}: ${mask.redact(formatDiagnostic(diagnostic))}`;
    process.stderr.write(`${diagnostic.severity}: ${printable(text)}\n`);
  }
}
