// The last good revision, kept for `onFailure: Rollback`. It may hold Secrets, so it is kept in one.
import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import { GROUP, manifestLabel } from "../../api/kinds.js";
import type { Provider } from "../../api/provider.js";
import { ONLY_IF_ABSENT, type KubeClient } from "../../kube/client.js";
import { parseJson, printJson } from "../../manifest/json-text.js";
import { asText } from "../../manifest/json.js";
import { MAX_FILE_BYTES } from "../../manifest/limits.js";
import { resourceVersionOf, type KubeObject, type ObjectRef } from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";
import { withOwner } from "../../render/ownership.js";
import type { Target } from "./target.js";

const SECRET_TYPE = `${GROUP}/revision.v1`;

type Stored = Omit<Target, "secretFields" | "variableFields"> &
  Record<"secretFields" | "variableFields", [string, string[]][]>;

function secretRefOf(provider: Provider): ObjectRef {
  const name = `${manifestLabel(provider).slice(0, 240)}-rollback`;
  return { apiVersion: "v1", kind: "Secret", namespace: provider.metadata.namespace, name };
}

/** Throws if a Secret of that name is someone else's. */
async function readOwn(client: KubeClient, provider: Provider): Promise<KubeObject | undefined> {
  const ref = secretRefOf(provider);
  const secret = await client.get(ref);
  if (secret && secret.type !== SECRET_TYPE)
    throw new Error(`Secret ${ref.name} exists, and is not of type ${SECRET_TYPE}`);
  return secret;
}

export async function keepForRollback(client: KubeClient, provider: Provider, target: Target): Promise<void> {
  const { digest, version, contract, releaseHash, spec, objects } = target;
  const text = printJson(objects);
  // Only the values that the objects hold anyway. A download token must not be copied out of its own Secret.
  const secrets = target.secrets.filter((secret) => text.includes(printJson(secret.trim()).slice(1, -1)));
  const fields = { secretFields: [...target.secretFields], variableFields: [...target.variableFields] };
  const stored: Stored = { digest, version, contract, releaseHash, spec, objects, secrets, ...fields };
  const revision = (await promisify(gzip)(printJson(stored))).toString("base64");
  const earlier = await readOwn(client, provider);
  if (getAt(earlier, ["data", "revision"]) === revision) return;
  const { apiVersion, kind, ...identity } = secretRefOf(provider);
  // With this precondition, a write that arrives late cannot put an older revision back.
  const metadata = { ...identity, resourceVersion: earlier ? resourceVersionOf(earlier) : ONLY_IF_ABSENT };
  const secret = { apiVersion, kind, metadata, type: SECRET_TYPE, data: { revision } };
  await client.apply(withOwner(secret, provider), { metadataOnly: true });
}

export async function readKept(client: KubeClient, provider: Provider): Promise<Target | undefined> {
  const packed = asText(getAt(await readOwn(client, provider), ["data", "revision"]));
  if (!packed) return undefined;
  const text = await promisify(gunzip)(Buffer.from(packed, "base64"), { maxOutputLength: MAX_FILE_BYTES });
  const stored = parseJson(text.toString()) as unknown as Stored;
  return { ...stored, secretFields: new Map(stored.secretFields), variableFields: new Map(stored.variableFields) };
}

export async function dropKept(client: KubeClient, provider: Provider): Promise<void> {
  const secret = await client.get(secretRefOf(provider));
  if (secret?.type === SECRET_TYPE) await client.delete(secret);
}
