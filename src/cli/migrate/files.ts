// The files of `--out`: one for each Provider, and one for each Secret that a Provider names.
import { chmodSync, existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { GROUP, manifestLabel } from "../../api/kinds.js";
import { asJson, type Provider } from "../../api/provider.js";
import { LAST_APPLIED } from "../../diff/mask.js";
import { isHookAnnotation } from "../../install/migrate/upstream.js";
import { asMap, asText, withSortedKeys, type JsonMap } from "../../manifest/json.js";
import { annotationsOf, labelsOf, nameOf, namespaceOf, objectKey, type KubeObject } from "../../manifest/object.js";
import { updateAt } from "../../manifest/path.js";
import { printYamlDocuments } from "../../manifest/yaml/write.js";
import type { ConfigKind, ConfigReader } from "../../source/config-reader.js";
import { readTextFile } from "../../source/store/local-repository.js";
import { InputError, messageOf } from "../../util/errors.js";
import { warn } from "../output/terminal.js";

export interface OutFile {
  name: string;
  text: string;
  isSecret: boolean;
  /** Whether this run makes the Provider, so that the cluster has no copy of the file yet. */
  isNew: boolean;
}

const isToolsNote = ([key, value]: [string, JsonMap[string]]): boolean =>
  [LAST_APPLIED, `${GROUP}/applied-spec-hash`, `${GROUP}/init-fields`].includes(key) ||
  isHookAnnotation(key) ||
  key.startsWith("meta.helm.sh/") ||
  (key === "app.kubernetes.io/managed-by" && asText(value) === "Helm");

/** An object as a user would write it: without its status, and without what the server and the tools have added. */
function asWritten(object: KubeObject): KubeObject {
  const { apiVersion = "", kind = "", metadata, status, ...content } = object;
  const kept = Object.entries({ labels: labelsOf(object), annotations: annotationsOf(object) })
    .map(([field, map]) => [field, Object.entries(map).filter((entry) => !isToolsNote(entry))] as const)
    .filter(([, entries]) => entries.length > 0)
    .map(([field, entries]) => [field, withSortedKeys(Object.fromEntries(entries))] as const);
  const own = { name: nameOf(object), namespace: namespaceOf(object), ...Object.fromEntries(kept) };
  // The server adds the default type, and a file must come out the same before and after it is applied.
  if (content.type === "Opaque") delete content.type;
  const sorted = { apiVersion, kind, metadata: own, ...asMap(withSortedKeys(content)) };
  const { version } = asMap(content.spec);
  return version ? updateAt(sorted, ["spec"], (spec) => ({ version, ...asMap(spec) })) : sorted;
}

async function inputsOf({ metadata, spec = {} }: Provider, reader: ConfigReader): Promise<KubeObject[]> {
  const named: [ConfigKind, { name: string; namespace?: string } | undefined][] = [
    ["Secret", spec.configSecret],
    ["Secret", spec.fetchConfig?.caSecret],
    ["ConfigMap", spec.additionalManifests],
    ...(spec.patchesFrom ?? []).map(({ configMap }): [ConfigKind, typeof configMap] => ["ConfigMap", configMap]),
  ];
  const found = await Promise.all(
    named.map(async ([kind, ref]) => ref && reader.get(kind, ref.namespace || metadata.namespace, ref.name)),
  );
  return found.filter((object) => object !== undefined).map(asWritten);
}

export async function filesOf(providers: readonly Provider[], reader: ConfigReader): Promise<OutFile[]> {
  const files: OutFile[] = [];
  const seen = new Set<string>();
  const isFirst = (object: KubeObject): boolean => !seen.has(objectKey(object)) && Boolean(seen.add(objectKey(object)));
  for (const provider of providers) {
    const namespace = { apiVersion: "v1", kind: "Namespace", metadata: { name: provider.metadata.namespace } };
    const objects = [namespace, ...(await inputsOf(provider, reader)), asWritten(asJson(provider))].filter(isFirst);
    const add = (name: string, content: KubeObject[], isSecret: boolean): unknown =>
      files.push({ name: `${name}.yaml`, text: printYamlDocuments(content), isSecret, isNew: !provider.metadata.uid });
    const secrets = objects.filter(({ kind }) => kind === "Secret");
    add(
      manifestLabel(provider),
      objects.filter((object) => !secrets.includes(object)),
      false,
    );
    // These names sort after the Providers', so that kubectl has made the namespaces when it gets to them.
    for (const secret of secrets) add(`secret.${namespaceOf(secret)}.${nameOf(secret)}`, [secret], true);
  }
  return files;
}

/** Overwrites nothing. Each file appears whole or not at all, and a Secret's is never readable by others. */
export function writeFiles(folder: string, files: readonly OutFile[]): void {
  const isOther = ({ name, text }: OutFile): boolean =>
    existsSync(join(folder, name)) && readTextFile(join(folder, name)) !== text;
  const others = files.filter(isOther);
  const clash = others.find(({ isNew }) => isNew);
  if (clash)
    throw new InputError(`${join(folder, clash.name)} holds something else; move it away, or name another folder`);
  warn(others.map(({ name }) => `${join(folder, name)} differs from what the cluster has, and stays as it is`));
  try {
    mkdirSync(folder, { recursive: true });
    for (const { name, text, isSecret } of files) {
      const [path, draft] = [join(folder, name), join(folder, `.${name}.part`)];
      rmSync(draft, { force: true });
      if (!existsSync(path)) {
        writeFileSync(draft, text, { flag: "wx", mode: isSecret ? 0o600 : 0o666 });
        renameSync(draft, path);
      } else if (isSecret) chmodSync(path, 0o600);
    }
  } catch (cause) {
    throw new InputError(`cannot write to ${folder}: ${messageOf(cause)}`, { cause });
  }
}
