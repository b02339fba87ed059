import { existsSync } from "node:fs";
import { policyOfVariable } from "../../api/provider-policy.js";
import type { Provider } from "../../api/provider.js";
import type { Revision } from "../../engine/load/renderer.js";
import { compare } from "../../diff/compare.js";
import { formatChanges } from "../../diff/format.js";
import { maskValue } from "../../diff/mask.js";
import { InputError } from "../../util/errors.js";
import type { Json } from "../../manifest/json.js";
import { displayName, kindOf, nameOf, type KubeObject } from "../../manifest/object.js";
import {
  beforeWildcard,
  expandPath,
  formatPath,
  getAt,
  startsWith,
  toIndexPath,
  type Path,
} from "../../manifest/path.js";
import { schemaOf } from "../../manifest/schema/schema.js";
import { didYouMean } from "../../util/suggest.js";
import { listSome } from "../../util/text.js";
import { hasChildren, inline, printYaml } from "../../manifest/yaml/write.js";
import { describeContents } from "../../patch/describe.js";
import type { History } from "../../patch/history.js";
import { ofPolicy } from "../../patch/origin.js";
import { pathReader } from "../../patch/pointer.js";
import type { VariableUse } from "../../render/variables/uses.js";
import type { ProviderFlags } from "../flags/common.js";
import { diffLine, paint, printable, printLines } from "../output/terminal.js";
import { Workspace } from "../input/workspace.js";

export default async function explain(flags: ProviderFlags, args: string[]): Promise<number> {
  // `-f` takes every word after it, so the object and the path may be among its files.
  const end =
    args.length > 0
      ? -1
      : flags.filename.findIndex((word, index) => index > 0 && /^\w+\/[^/]+$/.test(word) && !existsSync(word));
  const [wanted, pathText, ...extra] = end === -1 ? args : flags.filename.slice(end);
  if (!wanted || extra.length > 0)
    throw new InputError(
      "name one object as KIND/NAME, such as Deployment/capi-controller-manager, and at most one path",
    );
  const renders = await (
    await Workspace.open(flags, end === -1 ? flags.filename : flags.filename.slice(0, end))
  ).renderAll();
  const all = renders.flatMap((render) =>
    [...render.histories, ...render.removed].map((history) => ({ render, history })),
  );
  const matches = all.filter(
    ({ history: { current } }) =>
      wanted.replace(/^[^/]*/, (kind) => kind.toLowerCase()) === `${kindOf(current).toLowerCase()}/${nameOf(current)}`,
  );
  if (matches.length === 0) {
    const names = all.map(({ history }) => displayName(history.current));
    throw new InputError(
      `nothing rendered is called ${wanted}${didYouMean(wanted, names) || `; there are ${listSome(names, 40)}`}`,
    );
  }
  for (const { render, history } of matches) {
    const path = pathText && pathReader(pathText.replace(/^\./, ""))(history.current);
    printLines(path ? explainFields(history, path, render) : explainObject(history, render));
  }
  return 0;
}

const heading = (text: string): string => paint("bold", printable(text));

function variableSource({ name, isSet, isPublic, isGiven }: VariableUse, { spec }: Provider): string {
  if (!isSet) return `the default of variable ${name}`;
  return ofPolicy(`variable ${name}`, isPublic && !isGiven ? policyOfVariable(spec, name) : undefined);
}

/** Each step that changed the object, with what it changed. */
function explainObject(history: History, { variables, mask, version, provider }: Revision): string[] {
  const { revisions, current, removedBy } = history;
  const filled = (variables.get(history) ?? []).map(
    (use) => `  ${formatPath(use.path)}: ${variableSource(use, provider)}`,
  );
  const steps = revisions.flatMap(({ origin, object }, index) => {
    const previous = revisions[index - 1]?.object;
    if (!previous)
      return [
        heading(`${origin.title} (${version}) gives every field that is not listed below`),
        ...filled.map(printable),
      ];
    // The owner reference is there only for patches to see; without a cluster it is taken off again.
    const changes = compare(previous, object, schemaOf(object)).filter(
      ({ path }) => origin.type !== "ownership" || path[1] !== "ownerReferences",
    );
    if (changes.length === 0) return [];
    const lines = formatChanges(changes, previous, { mask }).filter((line) => !line.startsWith(" "));
    return [heading(origin.title), ...lines.map(diffLine)];
  });
  return [
    heading(displayName(current)),
    ...steps,
    ...(removedBy ? [heading(`${removedBy.title} removes the object`)] : []),
  ];
}

/** A path with `[*]` stands for several fields, and only those that were ever set are shown. */
function explainFields(history: History, pattern: Path, render: Revision): string[] {
  const paths = expandPath(history.current, pattern);
  const known = paths.filter((path) => history.changesAt(path).length > 0);
  if (known.length > 0) return known.flatMap((path) => explainField(history, path, render));
  const { current } = history;
  const [path = beforeWildcard(pattern) ?? pattern] = paths;
  throw new InputError(`${displayName(current)} never had ${formatPath(pattern)}; ${nearestParent(current, path)}`);
}

/** The value, and each that it replaced, newest first. */
function explainField(history: History, path: Path, { variables, mask, provider }: Revision): string[] {
  const { current, revisions, removedBy } = history;
  const changes = history.changesAt(path).reverse();
  const original = toIndexPath(revisions[0]?.object ?? {}, path);
  const uses = (variables.get(history) ?? []).filter((use) => original && startsWith(use.path, original));
  const show = (label: string, value: Json | undefined): string[] => {
    if (value === undefined) return [`${label} (absent)`];
    const masked = maskValue(value, current, path, mask);
    return hasChildren(masked)
      ? [
          label,
          ...printYaml(masked)
            .trimEnd()
            .split("\n")
            .map((line) => `    ${line}`),
        ]
      : [`${label} ${inline(masked)}`];
  };
  const lines = changes.flatMap(({ origin, object }, index) => {
    const value = getAt(object, path);
    const source =
      object === revisions[0]?.object && uses.length > 0
        ? `${origin.title}, with ${uses.map((use) => variableSource(use, provider)).join(" and ")}`
        : origin.title;
    return [
      ...show(index === 0 ? "  value:" : "  replaced:", value),
      `  ${value === undefined ? "removed" : "set"} by: ${source}`,
    ];
  });
  return [
    heading(`${displayName(current)} ${formatPath(path)}`),
    ...lines.map(printable),
    ...(removedBy ? [`  ${removedBy.title} removes the whole object`] : []),
  ];
}

function nearestParent(object: KubeObject, path: Path): string {
  const parent = path.slice(
    0,
    path.findIndex((_, at) => getAt(object, path.slice(0, at + 1)) === undefined),
  );
  return `${formatPath(parent) || "the object"} ${describeContents(getAt(object, parent))}`;
}
