// From a provider that clusterctl installed to the Provider that renders what runs.
import { PROVIDER_LABEL, manifestLabel } from "../../api/kinds.js";
import type { Provider, ProviderSpec, Release } from "../../api/provider.js";
import type { Change } from "../../apply/change.js";
import { kubectlManagers } from "../../apply/managed-fields/managed-fields.js";
import { renderProvider } from "../../engine/render-provider.js";
import type { KubeClient } from "../../kube/client.js";
import { imagesIn } from "../../manifest/images.js";
import { refOf, type KubeObject } from "../../manifest/object.js";
import { isCrd } from "../../manifest/schema/schema.js";
import { formatSelector } from "../../manifest/selector.js";
import { listVariables } from "../../render/variables/list.js";
import { mapSeveral } from "../../util/concurrency.js";
import { InputError } from "../../util/errors.js";
import { applyObjects } from "../apply-objects.js";
import { emptySecret, secretRefOf, withValues } from "../variables-secret.js";
import { realChanges } from "./changes.js";
import { editsOf, isCredentialName, mirrorsOf } from "./edits.js";
import { hasVariables, recoverVariables, templateOf, type Recovered } from "./variables.js";

export interface Recovery {
  provider: Provider;
  /** The config Secret, if any value belongs there. */
  secret?: KubeObject;
  /** What could not be recovered, and what was done about it. */
  gaps: string[];
}

/** Switches, numbers, durations and ports. Any other value may be a secret, whatever its variable is called. */
const HARMLESS = /^(?:true|false|:?\d{1,5}|(?:\d+(?:ms|[hms]))+)$/;

async function readVariables(client: KubeClient, provider: Provider, release: Release): Promise<Recovered> {
  const template = templateOf(release.components);
  const objects = renderProvider(provider, template).objects.filter(hasVariables);
  // A variable may be part of a name, so the objects are found by their label.
  const labelSelector = formatSelector({ matchLabels: { [PROVIDER_LABEL]: manifestLabel(provider) } });
  const pairs = await mapSeveral(objects, async (object): Promise<[KubeObject, KubeObject[]]> => {
    const ref = refOf(object);
    if (!(await client.discovery.find(ref))) return [object, []];
    const named = await client.get(ref);
    return [object, named ? [named] : (await client.list(ref, { namespace: ref.namespace, labelSelector })).items];
  });
  return recoverVariables(template, pairs);
}

/** `given` has the values of the environment and clusterctl.yaml. They count only where the cluster does not tell. */
export async function recoverProvider(
  client: KubeClient,
  bare: Provider,
  release: Release,
  given: (name: string) => string | undefined,
): Promise<Recovery> {
  const { values, unread, inSecrets } = await readVariables(client, bare, release);
  const gaps: string[] = [];
  for (const name of unread) {
    const value = given(name);
    if (value !== undefined) values.set(name, value);
    gaps.push(
      `could not recover ${name}, so it has ${value === undefined ? "its default" : "the value that you gave"}`,
    );
  }
  const required = listVariables(release.components).filter(({ name, required }) => required && !values.has(name));
  const missing = required.map(({ name }) => name).filter((name) => unread.includes(name));
  if (missing.length > 0)
    throw new InputError(`could not recover ${missing.join(", ")} from the cluster; set each in the environment`);
  // These fill only comments, or the Namespace, which is never applied.
  for (const { name } of required) values.set(name, "");

  const isSecret = (name: string): boolean => inSecrets.has(name) || isCredentialName(name);
  const isPublic = ([name, value]: [string, string]): boolean => !isSecret(name) && HARMLESS.test(value);
  const [open, hidden] = [[...values].filter(isPublic), [...values].filter((entry) => !isPublic(entry))];
  const secrets = hidden.flatMap(([name, value]) => (value && isSecret(name) ? [value] : []));
  const ref = secretRefOf(bare);
  const spec: ProviderSpec = {
    ...bare.spec,
    ...(hidden.length > 0 && { configSecret: { name: ref.name } }),
    ...(open.length > 0 && { variables: Object.fromEntries(open) }),
  };

  const render = (more: ProviderSpec): KubeObject[] =>
    renderProvider({ ...bare, spec: { ...spec, ...more } }, release, { variables: Object.fromEntries(hidden) }).objects;
  const plain = render({});
  const imageMirrors = mirrorsOf(await differences(client, plain.filter(hasImages)));
  const objects = imageMirrors.length > 0 ? render({ imageMirrors }) : plain;
  const changes = await differences(client, objects);
  const { patches, ignore } = editsOf(objects, changes, secrets);
  for (const { target, paths } of ignore)
    gaps.push(
      `could not recover ${paths.join(", ")} of ${target.kind}/${target.name}, which may be secret; spec.drift.ignore keeps what the cluster has`,
    );
  const settings = {
    ...(imageMirrors.length > 0 && { imageMirrors }),
    ...(patches.length > 0 && { patches }),
    ...(ignore.length > 0 && { drift: { ignore } }),
  };
  const secret = hidden.length > 0 ? withValues(emptySecret(ref), new Map(hidden)) : undefined;
  return { provider: { ...bare, spec: { ...spec, ...settings } }, secret, gaps };
}

const hasImages = (object: KubeObject): boolean => imagesIn(object).length > 0;

/** A CRD that differs although nobody edited it is from another release. That is for the user to see, not for a patch. */
async function differences(client: KubeClient, objects: readonly KubeObject[]): Promise<Change[]> {
  const compared = await mapSeveral(objects, async (object) => {
    const crd = isCrd(object) && (await client.get(refOf(object), { metadataOnly: true }));
    return crd && kubectlManagers(crd).length === 0 ? [] : [object];
  });
  return realChanges(await applyObjects(client, compared.flat(), { dryRun: true }));
}
