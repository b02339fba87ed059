import { manifestLabel } from "../../api/kinds.js";
import { printJson } from "../../manifest/json-text.js";
import type { Move, UpgradePlan } from "../../review/plan/upgrade-plan.js";
import { code, linesThatFit, LONGEST_COMMENT } from "../output/markdown.js";
import { paint, printable, printLines, warn } from "../output/terminal.js";

export type PlanFormat = "text" | "markdown" | "json";

const BETWEEN_STEPS = "Take one step at a time, and wait until the operator has committed it before the next.";
const CUT = "There is no room for the rest; run `plan` without `-o markdown` to see all of it.";

const labelOf = ({ provider }: Move): string => manifestLabel(provider);

export function printPlan(plan: UpgradePlan, format: PlanFormat): void {
  const { steps, obstacles, warnings } = plan;
  if (format === "markdown") return printLines(asMarkdown(plan));
  if (format === "text") {
    printLines(asText(plan));
    return warn(warnings);
  }
  const versionsOf = (moves: Move[]): Record<string, string> =>
    Object.fromEntries(moves.map((move) => [labelOf(move), move.to]));
  printLines([printJson({ steps: steps.map((moves) => ({ versions: versionsOf(moves) })) }, 2)]);
  const tasks = steps.flatMap((moves, at) =>
    moves.flatMap((move) => move.tasks.map((task) => `before step ${at + 1}: ${labelOf(move)}: ${task}`)),
  );
  warn([...tasks, ...obstacles, ...warnings]);
}

/** A plan that could not see everything does not claim that all is current. */
function withoutSteps({ obstacles, warnings }: UpgradePlan): string {
  return obstacles.length + warnings.length > 0 ? "No step was found." : "There is nothing to upgrade.";
}

function asText(plan: UpgradePlan): string[] {
  const { steps, obstacles } = plan;
  const width = Math.max(0, ...steps.flat().map((move) => labelOf(move).length));
  const blocks = steps.map((moves, at) => [
    paint("bold", `Step ${at + 1} of ${steps.length}`),
    ...moves.flatMap((move) => [
      printable(`  ${labelOf(move).padEnd(width)}   ${move.from} to ${move.to}`),
      ...move.tasks.map((task) => `    ${paint("yellow", "first:")} ${printable(task).replaceAll("\n", "\n      ")}`),
    ]),
  ]);
  if (steps.length !== 1) blocks.push([steps.length > 1 ? BETWEEN_STEPS : withoutSteps(plan)]);
  if (obstacles.length > 0) blocks.push(obstacles.map(printable));
  return blocks.flatMap((block, at) => (at > 0 ? ["", ...block] : block));
}

function asMarkdown(plan: UpgradePlan): string[] {
  const { steps, obstacles, warnings } = plan;
  const lines = [
    ...steps.flatMap((moves, at) => [
      `### Step ${at + 1} of ${steps.length}`,
      "",
      ...moves.flatMap((move) => [
        `- ${code(labelOf(move))}: ${code(move.from)} to ${code(move.to)}`,
        ...move.tasks.map((task) => `  - [ ] First: ${code(task)}`),
      ]),
      "",
    ]),
    ...(steps.length === 1 ? [] : [steps.length > 1 ? BETWEEN_STEPS : withoutSteps(plan), ""]),
    ...obstacles.map((text) => `- **Blocked:** ${code(text)}`),
    ...warnings.map((text) => `- **Warning:** ${code(text)}`),
  ];
  const fitting = linesThatFit(lines, LONGEST_COMMENT - CUT.length - 2);
  return fitting.length < lines.length ? [...fitting, "", CUT] : lines;
}
