import { isAppliedByUs } from "../../apply/managed-fields/managed-fields.js";
import type { KubeClient } from "../../kube/client.js";
import { asList, asMap, asText, mapsIn } from "../../manifest/json.js";
import { parseManifests, refOf, type KubeObject } from "../../manifest/object.js";
import { getAt, setAt, updateAt } from "../../manifest/path.js";
import { readDocument } from "../../manifest/yaml/read.js";
import { clusterScopeTest } from "../../render/namespace.js";
import { readTextFile } from "../../source/store/local-repository.js";
import { InputError } from "../../util/errors.js";
import { packageFile } from "../package-files.js";
import type { InitFlags } from "./flags.js";

const MANAGER = ["spec", "template", "spec", "containers", { name: "manager" }];

export interface OperatorRelease {
  namespace: KubeObject;
  deployment: KubeObject;
  /** The Deployment and what it needs, apart from the Provider CRDs. */
  objects: KubeObject[];
}

/** What kustomize makes of config/default, with this image. */
export function renderOperator(image: string, { defaultPatchType }: InitFlags): OperatorRelease {
  const read = (file: string): string => readTextFile(packageFile(`config/default/${file}`));
  const kustomization = asMap(readDocument(read("kustomization.yaml")));
  const files = asList(kustomization.resources).map(asText);
  const all = files.filter((file) => file.endsWith(".yaml")).flatMap((file) => parseManifests(read(file)));
  const isClusterScoped = clusterScopeTest([], []);
  const home = asText(kustomization.namespace);
  const placed = all.map((object) =>
    updateAt(isClusterScoped(object) ? object : setAt(object, ["metadata", "namespace"], home), ["subjects"], (list) =>
      list ? mapsIn(list).map((subject) => ({ ...subject, namespace: home })) : list,
    ),
  );
  const [namespace = {}, shipped = {}] = ["Namespace", "Deployment"].map((kind) =>
    placed.find((one) => one.kind === kind),
  );
  const manager = asMap(getAt(shipped, MANAGER));
  const args = [...asList(manager.args), ...(defaultPatchType === "merge" ? ["--default-patch-type=merge"] : [])];
  const deployment = setAt(shipped, MANAGER, { ...manager, image, args });
  const objects = [...placed.filter((one) => one !== namespace && one !== shipped), deployment];
  return { namespace, deployment, objects };
}

/** Helm, a GitOps tool or cluster-api-operator would fight over what `--image` writes. */
export async function checkNoOtherOperator(
  client: KubeClient,
  { deployment }: OperatorRelease,
  isRunning: boolean,
): Promise<void> {
  const live = await client.get(refOf(deployment), { metadataOnly: true });
  if (live ? !isAppliedByUs(live) : isRunning)
    throw new InputError("the cluster has an operator that init did not install; leave out --image to use that one");
}
