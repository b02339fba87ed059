// What a user has to do before one Provider takes one step.
import type { Provider } from "../../api/provider.js";
import type { Revision } from "../../engine/load/renderer.js";
import { formatDiagnostic } from "../../patch/diagnostic.js";
import { imagesOfRender } from "../../render/image-list.js";
import { checkUpgrade, type LintContext } from "../lint.js";
import { newlyRequired } from "../summary/variables.js";
import { testedKubernetes } from "./kubernetes-ranges.js";

export interface PreparationContext extends Pick<LintContext, "render" | "roles"> {
  /** The minor version of the management cluster's Kubernetes, where it is known. */
  kubernetesMinor?: number;
}

/** `before` is the render that the step starts from, if it could be made. The sentences hold no secret value. */
export async function tasksBefore(
  provider: Provider,
  before: Revision | undefined,
  version: string,
  context: PreparationContext,
): Promise<string[]> {
  const { upgraded: after, diagnostics } = await checkUpgrade(provider, before, version, context);
  const tasks = [
    ...diagnostics
      .filter(({ severity }) => severity !== "note")
      .map((diagnostic) => formatDiagnostic({ ...diagnostic, atVersion: undefined })),
    ...(after ? [...variableTasks(before, after), ...imageTasks(before, after)] : []),
    ...kubernetesTasks(provider, version, context.kubernetesMinor),
  ];
  const masks = [before, after].flatMap((revision) => revision?.mask ?? []);
  return [...new Set(tasks)].map((task) => masks.reduce((text, mask) => mask.redact(text), task));
}

function variableTasks(before: Revision | undefined, after: Revision): string[] {
  return newlyRequired(before, after).flatMap(({ name, state, source }) => {
    if (state === "set") return [];
    return state === "unknown"
      ? [`see that ${source} has the variable ${name}, which is now required`]
      : [`set the variable ${name}, which is now required`];
  });
}

function imageTasks(before: Revision | undefined, after: Revision): string[] {
  const earlier = before ? imagesOfRender(before) : [];
  return imagesOfRender(after).flatMap(({ released, pulled }) => {
    if (released === undefined || released === pulled) return [];
    const same = earlier.filter((image) => image.pulled === pulled);
    if (same.length === 0) return [`copy the image ${released} to ${pulled}`];
    const isPinned = !same.some((image) => image.released === released);
    return isPinned ? [`the Provider pins the image ${pulled}, while the release moves to ${released}; update it`] : [];
  });
}

function kubernetesTasks(provider: Provider, version: string, minor: number | undefined): string[] {
  const tested = testedKubernetes(provider, version);
  if (!tested || (minor !== undefined && tested.lowest <= minor && minor <= tested.highest)) return [];
  const range = `Kubernetes 1.${tested.lowest} to 1.${tested.highest}`;
  if (minor === undefined) return [`see that the management cluster runs ${range}, on which ${version} is tested`];
  const remedy = minor < tested.lowest ? "upgrade Kubernetes first" : "try the step on another cluster first";
  return [`${version} is tested on ${range}, and the management cluster runs 1.${minor}; ${remedy}`];
}
