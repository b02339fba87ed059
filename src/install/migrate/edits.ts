// Turns what still differs between a render and the cluster into settings of the Provider, so that nothing changes.
import type { ImageMirror } from "../../api/images.js";
import type { ProviderSpec } from "../../api/provider.js";
import type { Change } from "../../apply/change.js";
import { compare } from "../../diff/compare.js";
import { imagesIn, qualifyImage } from "../../manifest/images.js";
import { asText, equal, isMap, own, type Json } from "../../manifest/json.js";
import { kindOf, nameOf, objectKey, uidOf, type KubeObject } from "../../manifest/object.js";
import { formatPath, getAt, scalarText, setAt, type Path } from "../../manifest/path.js";
import { literalPattern } from "../../manifest/regex.js";
import { isCrd, schemaOf } from "../../manifest/schema/schema.js";
import { splitImage } from "../../manifest/workload.js";
import { printYaml } from "../../manifest/yaml/write.js";
import { createPatch } from "../../patch/create/create-patch.js";
import { withoutServerNoise } from "../../patch/create/live-copy.js";
import { InputError } from "../../util/errors.js";

type Target = { kind: string; name: string };

export interface Edits {
  patches: NonNullable<ProviderSpec["patches"]>;
  /** For `spec.drift.ignore`: fields that may hold a secret, and so must not be in a patch. */
  ignore: { target: Target; paths: string[] }[];
}

const CREDENTIAL_NAME =
  /passw|passphrase|secret|token|credential|(?:^|[^a-z]|api|access)key$|(?:^|[^a-z])(?:pass|auth)$/i;
const URL_WITH_LOGIN = /:\/\/[^/\s]+@/;

export function isCredentialName(name: string): boolean {
  return CREDENTIAL_NAME.test(name);
}

/** Where only the place of an image differs, a mirror says so. A patch would also hold its version back in an upgrade. */
export function mirrorsOf(changes: readonly Change[]): ImageMirror[] {
  const mirrors = new Map<string, string>();
  const placeOf = (image: string): string => `${splitImage(image).repository}/${splitImage(image).name}`;
  for (const { object, live = {} } of changes) {
    for (const { name, image } of imagesIn(object)) {
      const [released, running] = [qualifyImage(image), imagesIn(live).find((one) => one.name === name)?.image ?? ""];
      const isMoved = running !== image && splitImage(running).repository !== "";
      if (isMoved && running === placeOf(running) + released.slice(placeOf(released).length))
        mirrors.set(placeOf(released), placeOf(running));
    }
  }
  return [...mirrors].map(([from, to]) => ({ from, to }));
}

/** The rendered object, with the live value in each field that applying it would change. */
function asEdited(rendered: KubeObject, { live = {}, fields }: Change): KubeObject {
  // A list that gains or loses an element is taken whole, since the order of a pod's lists decides whether it restarts.
  const paths = fields.map(({ path }) => (typeof path.at(-1) === "string" ? path : path.slice(0, -1)));
  const edited = paths.reduce((object, path) => setAt(object, path, getAt(live, path)), rendered);
  return withoutServerNoise(setAt(edited, ["metadata", "uid"], uidOf(live)), rendered);
}

/** Each value that differs from the render. Only maps, and lists whose elements have names, are looked into. */
function editedValues(edited: Json, rendered: Json | undefined, path: Path): [Path, Json][] {
  if (equal(edited, rendered)) return [];
  const below = (segment: Path[number], child: Json): [Path, Json][] =>
    editedValues(child, getAt(rendered, [segment]), [...path, segment]);
  if (isMap(edited)) return Object.entries(edited).flatMap(([key, child]) => below(key, child));
  const nameIn = (element: Json): string => (isMap(element) ? asText(own(element, "name")) : "");
  if (!Array.isArray(edited) || !edited.every(nameIn)) return [[path, edited]];
  return edited.flatMap((element) => below({ name: nameIn(element) }, element));
}

function maySpillSecret(kind: string, path: Path, value: Json, secrets: readonly string[]): boolean {
  if (kind === "Secret" && path[0] === "data") return true;
  const [holder, field] = path.slice(-2);
  if (field === "name") return false;
  const isVariable = field === "value" && typeof holder === "object";
  const name = isVariable ? holder.name : holder === "data" || holder === "annotations" ? field : undefined;
  if (typeof name === "string" && isCredentialName(name)) return true;
  return [value].flat().some((one) => {
    const text = scalarText(one);
    const [, flag = ""] = /^--?([\w.-]+)=(?!true$|false$|\/)/.exec(text) ?? [];
    return isCredentialName(flag) || URL_WITH_LOGIN.test(text) || secrets.some((secret) => text.includes(secret));
  });
}

/** RFC 6902 where a strategic patch would restate a list such as args, and so hide what later releases put in it. */
function patchOf(rendered: KubeObject, edited: KubeObject, crds: KubeObject[]): Edits["patches"][number] {
  const restatesList = compare(rendered, edited, schemaOf(rendered, crds)).some(
    ({ before, after, reordered }) => !reordered && Array.isArray(before) && Array.isArray(after),
  );
  const textOf = (type: "strategic" | "json"): string => printYaml(createPatch(rendered, edited, { type, crds }));
  try {
    // The type is named, so that the patch means the same whatever the operator's default is.
    if (!restatesList) return { type: "strategic", patch: textOf("strategic") };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
  }
  return { patch: textOf("json") };
}

/** Takes a value out of the edited object, with the maps that were there only for it. */
function withoutValue(edited: KubeObject, rendered: KubeObject, path: Path): KubeObject {
  const [field, key] = path;
  // A key that is still rendered with other content would restart the pods that read it.
  const isKey = field === "data" && key !== undefined;
  const restored = isKey
    ? setAt(setAt(edited, path, undefined), ["stringData", key], undefined)
    : setAt(edited, path, getAt(rendered, path));
  const parent = path.slice(0, -1);
  const isOnlyForIt = equal(getAt(restored, parent), {}) && getAt(rendered, parent) === undefined;
  return isOnlyForIt ? withoutValue(restored, rendered, parent) : restored;
}

/** `changes` is what applying `objects` would do. No patch holds any of `secrets`, or what looks like a credential. */
export function editsOf(objects: readonly KubeObject[], changes: readonly Change[], secrets: readonly string[]): Edits {
  const edits: Edits = { patches: [], ignore: [] };
  for (const rendered of objects) {
    const change = changes.find(({ object, live }) => live && objectKey(object) === objectKey(rendered));
    if (!change) continue;
    const kind = kindOf(rendered);
    const target = { kind, name: literalPattern(nameOf(rendered)) };
    const whole = asEdited(rendered, change);
    const hidden = editedValues(whole, rendered, [])
      .filter(([path, value]) => maySpillSecret(kind, path, value, secrets))
      .map(([path]) => path);
    const edited = hidden.reduce((object, path) => withoutValue(object, rendered, path), whole);
    if (hidden.length > 0) edits.ignore.push({ target, paths: hidden.map(formatPath) });
    if (!equal(edited, rendered)) edits.patches.push({ target, ...patchOf(rendered, edited, objects.filter(isCrd)) });
  }
  return edits;
}
