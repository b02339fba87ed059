import { eventually } from "../support/cluster.js";

const RBAC = "rbac.authorization.k8s.io";

/** A kubeconfig of a ServiceAccount that may only get, list and watch what `rules` name. */
export async function readerKubeconfig(bed, rules, name = "reader") {
  const metadata = { name };
  await bed.put(
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace: "default" } },
    {
      apiVersion: `${RBAC}/v1`,
      kind: "ClusterRole",
      metadata,
      rules: rules.map((rule) => ({ ...rule, verbs: ["get", "list", "watch"] })),
    },
    {
      apiVersion: `${RBAC}/v1`,
      kind: "ClusterRoleBinding",
      metadata,
      roleRef: { apiGroup: RBAC, kind: "ClusterRole", name },
      subjects: [{ kind: "ServiceAccount", name, namespace: "default" }],
    },
  );
  // The authorizer learns of a new binding through a watch.
  await eventually(() => bed.kubectl(`auth can-i list coreproviders --as system:serviceaccount:default:${name}`));
  return bed.cluster.plane.writeKubeconfig((await bed.kubectl(`create token ${name} -n default`)).trim());
}
