import { byName, readPolicy, underPolicies } from "../../api/provider-policy.js";
import { readProvider } from "../../api/validate.js";
import { wantedVersionOf } from "../../api/wanted-version.js";
import { asList, isMap, typeName, type Json } from "../../manifest/json.js";
import { displayName, objectsIn } from "../../manifest/object.js";
import { readDocuments } from "../../manifest/yaml/read.js";
import { applyPatches } from "../../patch/apply-patches.js";
import type { MapPatchType, PatchSpec } from "../../patch/entries.js";
import { readFields, textField } from "../../patch/fields.js";
import { warningLines } from "../../patch/report.js";
import { allPatches } from "../../render/patch-lists.js";
import { looksLikePolicy, looksLikeProvider } from "../../review/provider-set.js";
import { objectsReader } from "../../source/config-reader.js";
import { loadReferences } from "../../source/references.js";
import { InputError, within } from "../../util/errors.js";
import type { GlobalFlags, ObjectFormat } from "../flags/common.js";
import { readFile, readObjects, type TextFile } from "../input/files.js";
import { lastByName } from "../input/policies.js";
import { printObjects, warn } from "../output/terminal.js";

interface PatchFlags extends GlobalFlags {
  patches: string;
  defaultPatchType: MapPatchType;
  output: ObjectFormat;
}

type VersionedSpec = PatchSpec & { version?: string };

export default async function patch(flags: PatchFlags, manifests: string[]): Promise<number> {
  const spec = await readSpec(await readFile(flags.patches), flags.namespace);
  const options = { version: spec.version, defaultType: flags.defaultPatchType };
  const { objects, report } = applyPatches(await readObjects(manifests), spec, options);
  warn(warningLines(report));
  printObjects(objects, flags.output);
  return 0;
}

async function readSpec({ name, text }: TextFile, namespace: string | undefined): Promise<VersionedSpec> {
  const documents = within(name, () => readDocuments(text));
  if (!documents.some((document) => isMap(document) && document.kind)) return within(name, () => joinSpecs(documents));
  const objects = within(name, () => documents.flatMap(objectsIn));
  const [object, ...others] = objects.filter(looksLikeProvider);
  const policies = lastByName(
    objects.filter(looksLikePolicy).map((one) => within(`${name}: ${displayName(one)}`, () => readPolicy(one))),
  );
  // With no Provider to select, the manifests stand for all of them, so a patch that matches nothing gets its warning.
  if (!object && policies.length > 0) {
    const lists = byName(policies).map(({ kind, metadata, spec }) => ({
      name: `${kind}/${metadata.name} patches`,
      patches: spec?.patches ?? [],
    }));
    return { patchesFrom: lists };
  }
  if (!object)
    throw new InputError(`${name}: holds objects but no Provider; a patches list starts each entry with "- "`);
  if (others.length > 0) throw new InputError(`${name}: holds ${others.length + 1} Providers, where one is expected`);
  const provider = within(name, () => underPolicies(readProvider(object, namespace), policies));
  const { spec = {} } = provider;
  const { patchesFrom } = await loadReferences(
    { ...provider, spec: { patchesFrom: spec.patchesFrom } },
    objectsReader(objects),
  );
  return { ...allPatches(spec, patchesFrom), version: wantedVersionOf(provider) };
}

/** The patches of several documents run in the order of the documents. */
function joinSpecs(documents: readonly Json[]): VersionedSpec {
  const specs = documents.map((document) => {
    if (Array.isArray(document)) return { patches: document };
    if (!isMap(document))
      throw new InputError(`expected a patches list, a map that holds one, or a Provider; found ${typeName(document)}`);
    return readFields(document, ["manifestPatches", "patches", "version"]);
  });
  const joined = (key: string): Json[] =>
    specs.flatMap(({ [key]: list = null }) => {
      if (list !== null && !Array.isArray(list)) throw new InputError(`${key} must be a list, not ${typeName(list)}`);
      return asList(list);
    });
  return {
    manifestPatches: joined("manifestPatches"),
    patches: joined("patches"),
    version: specs.map((spec) => textField(spec, "version")).find(Boolean),
  };
}
