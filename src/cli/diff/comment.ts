import { providerTitle, type Provider } from "../../api/provider.js";
import { formatDiagnostic } from "../../patch/diagnostic.js";
import type { Review } from "../../review/review.js";
import { isDifferent, type Reviewed } from "../../review/summary/summary.js";
import { count, listSome, truncate } from "../../util/text.js";
import { code, codeBlock, linesThatFit, LONGEST_COMMENT } from "../output/markdown.js";
import { printable } from "../output/terminal.js";
import { sectionsOf, totalsOf } from "./fields.js";
import { describeOrder, topicsOf } from "./sentences.js";

const LONGEST_LINE = 1000;
const MOST_NAMES = 30;
const CUT = "The comment has no room for the rest; run `diff` without `-o markdown` to see all of it.";
/** Room for the line that says that a part was cut, with the blank lines around it. */
const CUT_ROOM = CUT.length + 4;
/** Below this, a Provider's part would hold little more than its name. */
const LEAST_ROOM = 650;
/** It would be repeated in every pull request, and is of use only when moving from cluster-api-operator. */
const ONLY_FOR_MIGRATION = "differs-from-upstream";
const LABELS = { error: "The operator would refuse this", warning: "Warning", note: "Note" };

const sizeOf = (lines: readonly string[]): number => lines.reduce((sum, line) => sum + line.length + 1, 0);

/** A pull-request comment. When it would be too long, the field diffs are cut first, and then the summaries. */
export function asComment(all: readonly Reviewed[], order: readonly Provider[][], full: boolean): string[] {
  const changed = all.filter(
    ({ review, summary }) =>
      isDifferent({ review, summary }) ||
      review.removals.length + review.tolerated.length > 0 ||
      review.diagnostics.some(({ severity }) => severity === "error"),
  );
  if (changed.length === 0) return [`Nothing changes in ${count(all.length, "Provider")}.`];
  const shown = changed.slice(0, Math.floor(LONGEST_COMMENT / LEAST_ROOM) - 1);
  const ending =
    shown.length < changed.length ? [`${changed.length - shown.length} more Providers change. ${CUT}`] : [];

  const opening = describeOrder(order, (names) => listSome([names].flat().map(code), MOST_NAMES)).flatMap(
    ({ title, sentences }) => [`**${title}:** ${sentences.join()}`, ""],
  );
  const room = LONGEST_COMMENT - sizeOf(opening) - sizeOf(ending) - shown.length * CUT_ROOM;
  const wholeSummaries = shown.map(summaryOf);
  const summaries = share(room, wholeSummaries.map(sizeOf)).map((size, at) =>
    linesThatFit(wholeSummaries[at] ?? [], size),
  );
  const fields = shown.map(({ review }) => fieldLines(review, full));
  const needs = fields.map((lines) => sizeOf(folded(lines)));
  const parts = share(room - sizeOf(summaries.flat()), needs).flatMap((size, at) => {
    const [summary = [], lines = []] = [summaries[at], fields[at]];
    const frame = (needs[at] ?? 0) - sizeOf(lines);
    const fitting = linesThatFit(lines, size - frame);
    const isCut = fitting.length < lines.length || summary.length < (wholeSummaries[at]?.length ?? 0);
    return [...summary, ...folded(fitting), ...(isCut ? ["", CUT] : []), ""];
  });
  return [...opening, ...parts, ...ending];
}

/** Divides `room` evenly, and passes on what a part does not need. */
function share(room: number, needs: readonly number[]): number[] {
  const shares = needs.map(() => 0);
  const smallestFirst = [...needs.entries()].sort(([, a], [, b]) => a - b);
  let left = room;
  for (const [served, [index, need]] of smallestFirst.entries()) {
    const size = Math.min(need, Math.floor(left / (needs.length - served)));
    shares[index] = size;
    left -= size;
  }
  return shares;
}

function summaryOf({ review, summary }: Reviewed): string[] {
  const text = (value: string): string => code(truncate(review.mask.redact(value), LONGEST_LINE));
  const quote = (names: string | readonly string[]): string => listSome([names].flat().map(text), MOST_NAMES);
  const said = (severity: keyof typeof LABELS): string[] =>
    review.diagnostics
      .filter((diagnostic) => diagnostic.severity === severity && diagnostic.code !== ONLY_FOR_MIGRATION)
      .map((diagnostic) => `- **${LABELS[severity]}:** ${text(formatDiagnostic(diagnostic))}`);
  const topics = topicsOf(summary, quote).flatMap(({ title, sentences }) =>
    sentences.length === 1
      ? [`- **${title}:** ${sentences[0]}`]
      : [`- **${title}:**`, ...sentences.map((sentence) => `  - ${sentence}`)],
  );
  const heading = [`### ${text(providerTitle(review.provider))}`, "", totalsOf(review), ""];
  return [...heading, ...said("error"), ...said("warning"), ...said("note"), ...topics];
}

function fieldLines(review: Review, full: boolean): string[] {
  return sectionsOf(review, full)
    .flatMap(({ title, lines }) => [`# ${title}`, ...lines])
    .map((line) => truncate(printable(line), LONGEST_LINE));
}

function folded(lines: readonly string[]): string[] {
  if (lines.length === 0) return [];
  return ["", "<details><summary>Changed fields</summary>", "", codeBlock("diff", lines), "", "</details>"];
}
