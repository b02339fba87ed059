import { asMap, asText, mapsIn, type Json, type JsonMap } from "../manifest/json.js";
import { printJson } from "../manifest/json-text.js";
import { groupOf, nameOf, type KubeObject } from "../manifest/object.js";
import { getAt } from "../manifest/path.js";
import { dataOf } from "./config-data.js";

/** A Secret as a Git repository holds it: its keys can be read, and their values cannot. */
export interface OpaqueSecret {
  form: "SOPS-encrypted Secret" | "SealedSecret" | "ExternalSecret";
  /** The name of the Secret that it becomes in the cluster. */
  name: string;
  /** For each hidden key, what the file has in place of the value. It serves only to tell that the value was edited. */
  hidden: Map<string, string>;
  /** The keys that are written in the clear. */
  plain: Map<string, string>;
  /** Whether the cluster's Secret also gets keys that the file does not name. */
  hasMoreKeys: boolean;
}

/** SOPS encrypts each value by itself, and leaves the keys readable. */
export function isSopsCiphertext(text: string): boolean {
  return text.includes("ENC[AES256_GCM,");
}

/** Undefined for a plain Secret, and for an object that stands for no Secret. */
export function asOpaqueSecret(object: KubeObject): OpaqueSecret | undefined {
  if (object.kind === "Secret") return sopsSecret(object);
  if (object.kind === "SealedSecret" && groupOf(object) === "bitnami.com") return sealedSecret(object);
  if (object.kind === "ExternalSecret" && groupOf(object) === "external-secrets.io") return externalSecret(object);
  return undefined;
}

function textsOf(map: Json | undefined): [string, string][] {
  return Object.entries(asMap(map)).map(([key, value]) => [key, printJson(value)]);
}

function sopsSecret(secret: KubeObject): OpaqueSecret | undefined {
  // kustomize's secretGenerator puts the ciphertext of an encrypted file into `data` as base64.
  const decoded = Object.entries(asMap(secret.data)).map(([key, value]): [string, string] => [
    key,
    Buffer.from(asText(value), "base64").toString(),
  ]);
  const values = [...decoded, ...textsOf(secret.data), ...textsOf(secret.stringData)];
  const hidden = new Map(values.filter(([, value]) => isSopsCiphertext(value)));
  if (hidden.size === 0) return undefined;
  const clear = (map: Json | undefined): JsonMap =>
    Object.fromEntries(Object.entries(asMap(map)).filter(([key]) => !hidden.has(key)));
  const plain = dataOf({ ...secret, data: clear(secret.data), stringData: clear(secret.stringData) });
  return { form: "SOPS-encrypted Secret", name: nameOf(secret), hidden, plain, hasMoreKeys: false };
}

function sealedSecret(sealed: KubeObject): OpaqueSecret {
  const { encryptedData, template } = asMap(sealed.spec);
  const hidden = new Map([...textsOf(encryptedData), ...textsOf(asMap(template).data)]);
  return { form: "SealedSecret", name: nameOf(sealed), hidden, plain: new Map(), hasMoreKeys: false };
}

function externalSecret(external: KubeObject): OpaqueSecret {
  const { data, dataFrom, target } = asMap(external.spec);
  const template = asMap(getAt(target, ["template"]));
  const templated = textsOf(template.data);
  const hasTemplateFrom = mapsIn(template.templateFrom).length > 0;
  // A template's keys replace the fetched ones, unless its mergePolicy is Merge.
  const keepsFetched = template.mergePolicy === "Merge" || (templated.length === 0 && !hasTemplateFrom);
  const fetched = mapsIn(data).map((entry): [string, string] => [asText(entry.secretKey), printJson(entry)]);
  const joinsExisting = asMap(target).creationPolicy === "Merge";
  return {
    form: "ExternalSecret",
    name: asText(asMap(target).name) || nameOf(external),
    hidden: new Map([...(keepsFetched ? fetched : []), ...templated]),
    plain: new Map(),
    hasMoreKeys: hasTemplateFrom || joinsExisting || (keepsFetched && mapsIn(dataFrom).length > 0),
  };
}
