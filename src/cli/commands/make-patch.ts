import { compare } from "../../diff/compare.js";
import { InputError, within } from "../../util/errors.js";
import { equal, type JsonMap } from "../../manifest/json.js";
import { displayName, groupOf, kindOf, nameOf, namespaceOf, type KubeObject } from "../../manifest/object.js";
import { setAt } from "../../manifest/path.js";
import { isCrd, schemaOf } from "../../manifest/schema/schema.js";
import { count } from "../../util/text.js";
import { printYaml } from "../../manifest/yaml/write.js";
import { applyPatches } from "../../patch/apply-patches.js";
import { createPatch } from "../../patch/create/create-patch.js";
import type { PatchType } from "../../patch/dialects/dialect.js";
import { parseTarget, selects } from "../../patch/target.js";
import { readObjects } from "../input/files.js";
import type { ObjectFormat } from "../flags/common.js";
import { isLiveCopy, withoutServerNoise } from "../../patch/create/live-copy.js";
import { printLines, printObjects, warn } from "../output/terminal.js";
import { literalPattern } from "../../manifest/regex.js";

export default async function makePatch(
  flags: { type?: PatchType; output: ObjectFormat },
  [originalFile = "", editedFile = ""]: string[],
): Promise<number> {
  const [originals, edits] = [await readObjects([originalFile]), await readObjects([editedFile])];
  if (originals.length === 0 || edits.length === 0)
    throw new InputError(`${originals.length === 0 ? originalFile : editedFile} holds no objects`);
  const wanted = new Map(edits.map((edited) => pair(edited, originals)));
  // One object picked out of many, or a copy from a cluster, says nothing about the rest.
  const isExcerpt = (edits.length === 1 && originals.length > 2) || edits.some(isLiveCopy);
  const missing = originals.filter((original) => !wanted.has(original));
  if (isExcerpt && missing.length > 0)
    warn([`leaving alone the ${count(missing.length, "object")} that only ${originalFile} holds`]);
  if (isExcerpt) for (const original of missing) wanted.set(original, original);

  const crds = originals.filter(isCrd);
  const patches = originals.flatMap((original): JsonMap[] => {
    const edited = wanted.get(original);
    if (equal(original, edited)) return [];
    const body = edited
      ? within(displayName(original), () => bestPatch(original, edited, crds, flags.type))
      : { patch: "$patch: delete\n" };
    return [{ target: targetFor(original, originals), ...body }];
  });
  if (
    !equal(
      applyPatches(originals, { patches }).objects,
      originals.map((original) => wanted.get(original)).filter((object) => object !== undefined),
    )
  ) {
    throw new InputError("no patches list gives exactly the edited file; is an object in it twice?");
  }
  if (patches.length === 0) warn(["the two files do not differ"]);
  if (flags.output === "json") printObjects(patches, "json");
  else printLines([printYaml(patches).trimEnd()]);
  return 0;
}

function pair(edited: KubeObject, originals: readonly KubeObject[]): [KubeObject, KubeObject] {
  const alike = originals.filter((one) => displayName(one) === displayName(edited) && groupOf(one) === groupOf(edited));
  const original =
    alike.find((one) => namespaceOf(one) === namespaceOf(edited)) ?? (alike.length === 1 ? alike[0] : undefined);
  if (!original) {
    throw new InputError(
      `${displayName(edited)} is not in the original. A patch cannot add an object; put it in additionalManifests`,
    );
  }
  // The operator sets the namespace, so a copy from another one is no edit.
  return [
    original,
    withoutServerNoise(setAt(edited, ["metadata", "namespace"], namespaceOf(original) || undefined), original),
  ];
}

function targetFor(object: KubeObject, all: readonly KubeObject[]): JsonMap {
  const plain = { kind: kindOf(object), name: nameOf(object).replace(/[^.]+/g, literalPattern) };
  const exact = { ...plain, name: literalPattern(nameOf(object)) };
  const candidates = [
    plain,
    exact,
    { ...exact, namespace: namespaceOf(object) },
    { group: literalPattern(groupOf(object)) || "^$", ...exact, namespace: namespaceOf(object) || "^$" },
  ];
  return candidates.find((target) => all.filter((one) => selects(parseTarget(target), one)).length === 1) ?? exact;
}

/** As a string, which keeps its nulls on the way to the cluster. */
function bestPatch(original: KubeObject, edited: KubeObject, crds: KubeObject[], type: PatchType | undefined): JsonMap {
  const textOf = (dialect: PatchType): string => printYaml(createPatch(original, edited, { type: dialect, crds }));
  if (type) return { ...(type === "merge" && { type }), patch: textOf(type) };
  let strategic: string;
  try {
    if (original.apiVersion !== edited.apiVersion) throw new InputError("only RFC 6902 can change an apiVersion");
    strategic = textOf("strategic");
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { patch: textOf("json") };
  }
  // Restating a list without keys, such as args, would hide what later releases put in it.
  const restatesList = compare(original, edited, schemaOf(original, crds)).some(
    ({ before, after, reordered }) => !reordered && Array.isArray(before) && Array.isArray(after),
  );
  if (!restatesList) return { patch: strategic };
  const [report] = applyPatches([original], { patches: [{ target: {}, patch: strategic }] }).report;
  const dropsElements = report?.warnings.some(({ code }) => code === "list-replaced");
  return { patch: dropsElements || textOf("json").length < strategic.length ? textOf("json") : strategic };
}
