import { InputError } from "../util/errors.js";
import { asMap, type Json } from "../manifest/json.js";
import { nameOf, type KubeObject } from "../manifest/object.js";
import { formatPath, getAt, type IndexPath } from "../manifest/path.js";
import { checkSchema } from "../manifest/schema/check.js";
import { isRange, parseVersion } from "../util/version.js";
import { placeOfError } from "../patch/blame.js";
import type { Diagnostic, Place } from "../patch/diagnostic.js";
import { checkEntry, listEntries, type MapPatchType, type PatchSpec } from "../patch/entries.js";
import { settingOrigin } from "../patch/origin.js";
import { isExpectedError, ProviderError } from "./errors.js";
import { readImageMirrors } from "./images.js";
import { CORE_PROVIDER_NAME } from "./kinds.js";
import { parsePolicies } from "./policies.js";
import { asProvider, type Provider, type ProviderSpec } from "./provider.js";
import { struct, text } from "./schema-builder.js";
import { ONE_SOURCE, specSchema } from "./schema-spec.js";

/** A diagnostic of the spec, with its text for those who only print it. */
export type SpecProblem = Diagnostic & { message: string };

export function invalidSpec(message: string, place: Place): SpecProblem {
  return { code: "invalid-spec", severity: "error", ...place, detail: message, form: "sentence", message };
}

// The patch engine checks entries itself, with better messages than a schema gives.
const ROOT = struct("", {
  apiVersion: text(),
  kind: text(),
  metadata: { schema: { $ref: "meta.v1.ObjectMeta" } },
  spec: {
    schema: { ...specSchema.schema, properties: { ...specSchema.schema.properties, patches: { type: "array" } } },
  },
  status: { schema: {} },
}).schema;

/** What the Provider CRD's schema would make the API server refuse. */
export function schemaProblems(object: KubeObject): SpecProblem[] {
  const problems = checkSchema(object, ROOT);
  if (!nameOf(object)) problems.push({ path: ["metadata", "name"], message: "required, but not set" });
  const fetchConfig = getAt(object, ["spec", "fetchConfig"]) ?? undefined;
  const { url, oci, selector, caSecret, digest } = asMap(fetchConfig);
  const sources = [url, oci, selector].filter((source) => (source ?? undefined) !== undefined).length;
  if (fetchConfig && (sources > 1 || (sources === 0 && !caSecret && !digest)))
    problems.push({ path: ["spec", "fetchConfig"], message: ONE_SOURCE });
  return problems.map(({ path, message }) =>
    invalidSpec(`${formatPath(path)}: ${message}`, { origin: settingOrigin(path) }),
  );
}

export function patchSpecOf({ manifestPatches, patches }: ProviderSpec): PatchSpec {
  return { manifestPatches, patches };
}

/** What is wrong with a Provider that fits the schema, as far as that shows without its release. */
export function specProblems(provider: Provider, defaultType?: MapPatchType): SpecProblem[] {
  const { spec = {} } = provider;
  const problems: SpecProblem[] = [];
  function attempt<T>(path: IndexPath, check: () => T): T | undefined {
    try {
      return check();
    } catch (error) {
      if (!isExpectedError(error)) throw error;
      problems.push(invalidSpec(error.message, { origin: settingOrigin(path), ...placeOfError(error) }));
      return undefined;
    }
  }
  attempt(["spec", "version"], () => checkVersionFormat(provider));
  attempt(["metadata", "name"], () => checkCoreName(provider));
  attempt(["spec", "drift"], () => parsePolicies({ drift: spec.drift }));
  attempt(["spec", "recreate"], () => parsePolicies({ recreate: spec.recreate }));
  attempt(["spec", "imageMirrors"], () => readImageMirrors(spec.imageMirrors));
  const entries = attempt(["spec", "patches"], () => listEntries(patchSpecOf(spec)));
  for (const entry of entries ?? []) attempt([], () => checkEntry(entry, defaultType));
  return problems;
}

export function checkVersionFormat({ spec }: Provider): void {
  if (!spec?.version || parseVersion(spec.version)) return;
  const given = `spec.version ${JSON.stringify(spec.version)}`;
  if (!isRange(spec.version)) {
    const message = `${given} is not a version such as v1.12.0 or a range such as ~1.12.0; leave it out for the newest`;
    throw new ProviderError("IncorrectVersionFormat", message);
  }
  if (spec.fetchConfig?.digest) {
    const message = `${given} is a range, and spec.fetchConfig.digest holds for one release; remove one of them`;
    throw new ProviderError("FetchConfigValidationError", message);
  }
}

export function checkCoreName({ kind, metadata }: Provider): void {
  if (kind !== "CoreProvider" || metadata.name === CORE_PROVIDER_NAME) return;
  throw new ProviderError("IncorrectCoreProviderNameReason", `a CoreProvider must be named ${CORE_PROVIDER_NAME}`);
}

/** A Provider from a file, as the API server would store it. */
export function readProvider(object: KubeObject, defaultNamespace = "default"): Provider {
  const problems = schemaProblems(object);
  if (problems.length > 0) throw new InputError(problems.map(({ message }) => message).join("\n"));
  const provider = asProvider(withoutNulls(object) as KubeObject);
  return {
    ...provider,
    metadata: { ...provider.metadata, namespace: provider.metadata.namespace || defaultNamespace },
  };
}

/** The server drops null fields, except inside patches, where null means delete. */
export function withoutNulls(value: Json): Json {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(withoutNulls);
  const fields = Object.entries(value).filter(([, item]) => item !== null);
  return Object.fromEntries(fields.map(([key, item]) => [key, key === "patches" ? item : withoutNulls(item)]));
}
