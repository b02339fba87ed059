// Writes the first step of a plan into the files: all of it, or nothing.
import { accessSync, constants, existsSync, readFileSync, writeFileSync } from "node:fs";
import { manifestLabel } from "../../api/kinds.js";
import type { Provider } from "../../api/provider.js";
import { withoutDigest } from "../../engine/load/available-versions.js";
import { kindOf, nameOf, namespaceOf, type KubeObject } from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";
import { startOf, type Move } from "../../review/plan/upgrade-plan.js";
import { about } from "../../review/provider-set.js";
import { digestOf } from "../../source/digest.js";
import { InputError, messageOf, within } from "../../util/errors.js";
import type { ManifestFile } from "../input/manifest-files.js";
import type { Workspace } from "../input/workspace.js";
import { withValues, type Values } from "./edit-text.js";

export interface Edit extends Values {
  provider: Provider;
  /** The version that the files name now. */
  from: string;
}

const BYTE_ORDER_MARK = Buffer.from("\ufeff");
/** `helm template` puts this above each object. */
const HELM_SOURCE = /^# Source: \S+\/templates\//m;

/** What has to change for the step. A digest that is there follows its version, and is never rewritten without it. */
export async function editsFor(
  providers: readonly Provider[],
  step: readonly Move[],
  workspace: Workspace,
  pin: boolean,
): Promise<Edit[]> {
  const edits: Edit[] = [];
  for (const provider of providers) {
    const from = startOf(provider);
    const to = step.find((move) => move.provider === provider)?.to;
    const needsDigest = provider.spec?.fetchConfig?.digest ? Boolean(to) : pin;
    if (!from || !(to ?? needsDigest)) continue;
    const version = to ?? from;
    const release =
      needsDigest &&
      (await about(provider, async () =>
        workspace.release(withoutDigest(provider), await workspace.inputs(provider), version),
      ));
    edits.push({ provider, from, version, ...(release && { digest: digestOf(release.components) }) });
  }
  return edits;
}

/** Returns the names of the files that changed. */
export function writeEdits(edits: readonly Edit[], files: readonly ManifestFile[]): string[] {
  const texts = new Map<string, string>();
  const problems: string[] = [];
  for (const edit of edits) {
    try {
      const { name, text } = homeOf(edit, files);
      texts.set(
        name,
        within(name, () => withValues(texts.get(name) ?? text, holdsVersionOf(edit.provider), edit)),
      );
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      problems.push(`${manifestLabel(edit.provider)}: ${error.message}`);
    }
  }
  if (problems.length > 0) throw new InputError(["no file was changed", ...problems].join("\n"));
  for (const [name, text] of texts) {
    // Reading the file dropped it.
    const hadMark = readFileSync(name).subarray(0, BYTE_ORDER_MARK.length).equals(BYTE_ORDER_MARK);
    writeFileSync(name, hadMark ? `\ufeff${text}` : text);
  }
  return [...texts.keys()];
}

/** A kustomize patch, or a file that is applied with `-n`, may leave the namespace out. */
function holdsVersionOf({ kind, metadata }: Provider): (object: KubeObject) => boolean {
  return (object) =>
    kindOf(object) === kind &&
    nameOf(object) === metadata.name &&
    ["", metadata.namespace].includes(namespaceOf(object)) &&
    getAt(object, ["spec", "version"]) !== undefined;
}

function homeOf({ provider, from, version, digest }: Edit, files: readonly ManifestFile[]): ManifestFile {
  const home = files
    .flatMap((file) =>
      file.documents.flatMap(({ objects, source }) => objects.map((object) => ({ file, source, object }))),
    )
    .findLast(({ object }) => holdsVersionOf(provider)(object));
  const values = `version: ${version}${digest ? ` and fetchConfig.digest: ${digest}` : ""}`;
  if (!home) throw new InputError(`no file of --into has its spec.version; set ${values} where it is written`);
  if (HELM_SOURCE.test(home.source)) {
    const key = provider.kind.replace(/Provider$/, "").replace(/^IPAM|^./, (start) => start.toLowerCase());
    const place = `in the provider-operator chart, under ${key}.${provider.metadata.name}`;
    throw new InputError(`it comes from a Helm chart; set ${values} in the Helm values (${place})`);
  }
  if (!existsSync(home.file.name))
    throw new InputError(
      `it comes from ${home.file.name}; set ${values} in the kustomize overlay or Helm values, or name the overlay's patch file with --into`,
    );
  if (getAt(home.object, ["spec", "version"]) !== from)
    throw new InputError(
      `${home.file.name} does not name ${from}, so its version is set elsewhere; set ${values} there`,
    );
  try {
    accessSync(home.file.name, constants.W_OK);
  } catch (error) {
    throw new InputError(`cannot write ${home.file.name}: ${messageOf(error)}`);
  }
  return home.file;
}
