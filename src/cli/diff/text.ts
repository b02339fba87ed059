import { providerTitle, type Provider } from "../../api/provider.js";
import type { Review } from "../../review/review.js";
import { isRoutine, type Reviewed, type Summary } from "../../review/summary/summary.js";
import { diffLine, paint, printable } from "../output/terminal.js";
import { sectionsOf, totalsOf } from "./fields.js";
import { describeOrder, topicsOf } from "./sentences.js";

const STYLES = {
  create: "green",
  update: "yellow",
  adopt: "yellow",
  recreate: "red",
  delete: "red",
  keep: "dim",
} as const;
const TITLE_WIDTH = "Permissions: ".length;

/** One Provider, for a terminal. The summary is left out where the field diff already says all of it. */
export function asText({ review, summary }: Reviewed, full: boolean): string[] {
  const sections = sectionsOf(review, full);
  if (sections.length === 0 && summary.editedSecrets.length === 0) return [];
  return [
    paint("bold", printable(providerTitle(review.provider))),
    ...(isRoutine(summary) ? [] : summaryLines(review, summary)),
    ...sections.flatMap(({ action, title, lines }) => [
      paint(STYLES[action], printable(title)),
      ...lines.map(diffLine),
    ]),
    paint("bold", totalsOf(review)),
  ];
}

export function orderAsText(order: readonly Provider[][]): string[] {
  return describeOrder(order, (names) => printable([names].flat().join(", "))).map(
    ({ title, sentences }) => `${paint("bold", `${title}:`)} ${sentences.join()}`,
  );
}

function summaryLines({ mask }: Review, summary: Summary): string[] {
  const quote = (names: string | readonly string[]): string =>
    printable(mask.redact([names].flat().join(", "))).replaceAll("\n", "\\n");
  return topicsOf(summary, quote).flatMap(({ title, sentences }) =>
    sentences.map(
      (sentence, index) => `  ${paint("bold", (index === 0 ? `${title}:` : "").padEnd(TITLE_WIDTH))}${sentence}`,
    ),
  );
}
