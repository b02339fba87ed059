import { providerTitle } from "../../api/provider.js";
import type { Change } from "../../apply/change.js";
import { causesRollout, describeDrift, diffLines, headline } from "../../apply/describe.js";
import type { Preview } from "../../engine/preview.js";
import { formatChanges } from "../../diff/format.js";
import type { Mask } from "../../diff/mask.js";
import { displayName } from "../../manifest/object.js";
import { isCrd } from "../../manifest/schema/schema.js";
import { count } from "../../util/text.js";
import type { ProviderFlags } from "../flags.js";
import { diffLine, paint, printable, printLines } from "../output.js";

export interface DiffFlags extends ProviderFlags {
  against?: string[];
  toVersion?: string[];
  full?: boolean;
}

const MOST_CRD_LINES = 20;
const STYLES = { create: "green", update: "yellow", adopt: "yellow", recreate: "red" } as const;

export default async function diff(flags: DiffFlags): Promise<number> {
  const { preview } = await (flags.against || flags.toVersion
    ? import("../diff-offline.js")
    : import("../diff-cluster.js"));
  const previews = await preview(flags);
  printLines(previews.flatMap((one) => describe(one, flags.full ?? false)));
  return previews.some(({ changes, removals }) => changes.length > 0 || removals.some(({ skipReason }) => !skipReason))
    ? 1
    : 0;
}

function describe({ provider, changes, tolerated, removals, mask }: Preview, full: boolean): string[] {
  const title = (style: Parameters<typeof paint>[0], text: string): string =>
    paint(style, printable(mask.redact(text)));
  const lines = [
    ...changes.flatMap((change) => [
      title(STYLES[change.action], headline(change)),
      ...body(change, mask, full).map(diffLine),
    ]),
    ...removals.map(({ entry, skipReason }) =>
      skipReason
        ? title("dim", `keep ${displayName(entry)} (no longer rendered, but ${skipReason})`)
        : title("red", `delete ${displayName(entry)}`),
    ),
    ...tolerated.map((change) => title("dim", `${describeDrift(change)}, which spec.drift leaves as it is`)),
  ];
  if (lines.length === 0) return [];
  const amount = (...actions: Change["action"][]): number =>
    changes.filter(({ action }) => actions.includes(action)).length;
  const [rolling, unverified] = [changes.filter(causesRollout), changes.filter((change) => change.unverified)];
  const totals = [
    `${amount("create")} to create`,
    `${amount("update", "adopt", "recreate")} to change`,
    `${removals.filter(({ skipReason }) => !skipReason).length} to delete`,
    ...(rolling.length > 0 ? [`${count(rolling.length, "workload")} will roll out`] : []),
    ...(unverified.length > 0 ? [`${unverified.length} unverified`] : []),
  ];
  return [title("bold", providerTitle(provider)), ...lines, title("bold", totals.join(", "))];
}

function body(change: Change, mask: Mask, full: boolean): string[] {
  const { action, object } = change;
  if (action === "create")
    return full
      ? formatChanges(
          Object.entries(object).map(([key, after]) => ({ path: [key], after })),
          object,
          { mask },
        ).filter((line) => line.startsWith("+"))
      : [];
  const lines = diffLines(change, { mask });
  if (full || !isCrd(object) || lines.length <= MOST_CRD_LINES) return lines;
  const signed = (sign: string): number => lines.filter((line) => line.startsWith(sign)).length;
  return [`  (${count(signed("+"), "line")} added and ${signed("-")} removed; --full shows them)`];
}
