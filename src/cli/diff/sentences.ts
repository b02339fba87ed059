import { manifestLabel } from "../../api/kinds.js";
import type { Provider } from "../../api/provider.js";
import type { CrdChange } from "../../review/summary/crds.js";
import type { Revert } from "../../review/summary/revert.js";
import type { Summary } from "../../review/summary/summary.js";
import { groupBy } from "../../review/summary/transition.js";
import type { RequiredVariable } from "../../review/summary/variables.js";
import type { WebhookChange } from "../../review/summary/webhooks.js";
import type { ImageChange, Restart } from "../../review/summary/workloads.js";
import { sameVersion } from "../../util/version.js";

/** Writes names and values, which are users' text, so that a terminal or Markdown shows them as they are. */
export type Quote = (names: string | readonly string[]) => string;

export interface Topic {
  title: string;
  sentences: string[];
}

/** The summary in words. What is hardest to undo comes first, since a long comment is cut from the end. */
export function topicsOf(summary: Summary, quote: Quote): Topic[] {
  const { restarts, editedSecrets, images, pruned, crds, webhooks, requiredVariables, unread } = summary;
  const mayRestart = editedSecrets.flatMap(({ name, restarts: workloads }) =>
    workloads.length > 0 ? [`${quote(workloads)}, if ${quote(name)} has a new value`] : [],
  );
  const restarting = [...restarts.map((restart) => describeRestart(restart, quote)), ...mayRestart];
  const variables = [
    ...requiredVariables.map((variable) => describeRequired(variable, quote)),
    ...editedSecrets.map(({ name }) => `${quote(name)} was edited, and its value cannot be read`),
  ];
  const topics = {
    Version: describeVersion(summary, quote),
    "Left out": unread.length > 0 ? [`${quote(unread)}, which you may not read`] : [],
    Revert: describeRevert(summary.revert, quote),
    Restarts: restarting.length > 0 ? restarting : ["no running pod"],
    CRDs: describeCrds(crds, quote),
    Pruned: pruned.length > 0 ? [quote(pruned)] : [],
    Variables: variables,
    Images: images.map((image) => describeImage(image, quote)),
    Webhooks: describeWebhooks(webhooks, quote),
    Permissions: describePermissions(summary, quote),
  };
  return Object.entries(topics)
    .map(([title, sentences]) => ({ title, sentences }))
    .filter(({ sentences }) => sentences.length > 0);
}

/** The order of an upgrade of several Providers, and of its way back. */
export function describeOrder(groups: readonly Provider[][], quote: Quote): Topic[] {
  if (groups.length === 0) return [];
  const inTurn = (list: readonly Provider[][]): string =>
    list.map((group) => quote(group.map(manifestLabel)) + (group.length > 1 ? " side by side" : "")).join(", then ");
  return [
    { title: "Order", sentences: [`${inTurn(groups)}; they are committed together`] },
    ...(groups.length > 1 ? [{ title: "Way back", sentences: [inTurn(groups.toReversed())] }] : []),
  ];
}

function describeVersion({ version: { from, to } }: Summary, quote: Quote): string[] {
  if (from && to) return sameVersion(from, to) ? [] : [`${quote(from)} to ${quote(to)}`];
  return to ? [`installs ${quote(to)}`] : [`uninstalls ${quote(from ?? "")}`];
}

const POINTS_OF_NO_RETURN = {
  "storage-version": "objects are stored in a new API version",
  downgrade: "the operator refuses the downgrade",
  namespace: "a Namespace comes back empty",
};

function describeRevert({ undoes, because, window = "", leavesBehind, losesDataOf }: Revert, quote: Quote): string[] {
  const reasons = because.map((reason) => POINTS_OF_NO_RETURN[reason]).join(", and ");
  const verdicts = {
    yes: "undoes this",
    "until-commit": `undoes this only until the new pods have been ready for ${quote(window)}; after that, ${reasons}`,
    no: `does not undo this: ${reasons}`,
  };
  return [
    verdicts[undoes],
    ...(leavesBehind.length > 0 ? ["leaves the new CRDs in the cluster"] : []),
    ...(losesDataOf.length > 0 ? [`does not bring back the data of ${quote(losesDataOf)}`] : []),
  ];
}

function describeRestart({ workload, fields, configs, isRecreated }: Restart, quote: Quote): string {
  const causes = [...fields, ...configs];
  const reasons = [
    ...(isRecreated ? ["it is deleted and created again"] : []),
    ...(causes.length > 0 ? [`${quote(causes)} ${causes.length === 1 ? "changes" : "change"}`] : []),
  ];
  return `${quote(workload)}, because ${reasons.join(", and ")}`;
}

/** An upgrade does the same to most of a provider's CRDs, so each kind of change is said once, with their names. */
function describeCrds(crds: readonly CrdChange[], quote: Quote): string[] {
  const existing = crds.filter(({ isNew }) => !isNew);
  const versions = (list: string[], what: string): string | undefined =>
    list.length > 0 ? `${quote(list)} ${list.length === 1 ? "is" : "are"} ${what}` : undefined;
  const aspects: ((crd: CrdChange) => string | undefined)[] = [
    ({ storage }) => storage && `the storage version moves from ${quote(storage.from)} to ${quote(storage.to)}`,
    ({ migrateFrom }) => (migrateFrom.length > 0 ? `objects stored as ${quote(migrateFrom)} are rewritten` : undefined),
    ({ removed }) => versions(removed, "removed"),
    ({ noLongerServed }) => versions(noLongerServed, "no longer served"),
    ({ added }) => versions(added, "added"),
    ({ nowServed }) => versions(nowServed, "now served"),
  ];
  const changed = aspects.flatMap((aspect) =>
    groupBy(existing.filter(aspect), (crd) => aspect(crd) ?? "").map(
      (group) => `${aspect(group[0])} in ${quote(group.map(({ name }) => name))}`,
    ),
  );
  const created = crds.filter(({ isNew }) => isNew).map(({ name }) => name);
  return [...changed, ...(created.length > 0 ? [`adds ${quote(created)}`] : [])];
}

function describeRequired({ name, state, source = "" }: RequiredVariable, quote: Quote): string {
  const states = {
    set: `is set in ${quote(source)}`,
    unknown: `must be in ${quote(source)}, whose keys cannot be read`,
    unset: "is not set",
  };
  return `${quote(name)} is now required, and ${states[state]}`;
}

function describeImage({ object, container, before, after }: ImageChange, quote: Quote): string {
  const place = `container ${quote(container)} of ${quote(object)}`;
  if (before && after) return `${quote(before)} to ${quote(after)}, in ${place}`;
  return after ? `adds ${quote(after)}, in ${place}` : `removes ${quote(before ?? "")}, in ${place}`;
}

function describeWebhooks(changes: readonly WebhookChange[], quote: Quote): string[] {
  return groupBy(changes, ({ object, change, fields }) => JSON.stringify([object, change, fields])).map((group) => {
    const { object, change, fields = [] } = group[0];
    const webhooks = group.flatMap(({ webhook }) => webhook ?? []);
    const subject = webhooks.length > 0 ? `${quote(webhooks)} in ${quote(object)}` : quote(object);
    const verbs = { added: "adds", removed: "removes", changed: `changes ${quote(fields)} of` };
    return `${verbs[change]} ${subject}`;
  });
}

function describePermissions({ rules, grants }: Summary, quote: Quote): string[] {
  const verb = { gained: "gains", lost: "loses" };
  return [
    ...grants.map(
      ({ subject, change, role, object }) => `${quote(subject)} ${verb[change]} ${quote(role)}, by ${quote(object)}`,
    ),
    ...rules.map(
      ({ role, change, verbs, resources }) => `${quote(role)} ${verb[change]} ${quote(verbs)} on ${quote(resources)}`,
    ),
  ];
}
