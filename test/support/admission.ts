import { json } from "node:stream/consumers";
import { eventually, namespace } from "./cluster.js";
import { loopbackCertificate, serve } from "./servers.js";

const PROBE = "admission-probe";

export const deny = (message, code = 403) => ({ allowed: false, status: { code, message } });

/** The `clientConfig` of a webhook that a loopback server answers. */
export async function clientConfigOf(route) {
  const { url } = await serve({ "/": route });
  return { url: `${url}/`, caBundle: btoa((await loopbackCertificate()).cert) };
}

/**
 * Creates a namespace with an admission webhook for some of its resources, and resolves once the API server calls it.
 * `decide` is given the request. It returns a JSON patch, the fields of a response, or nothing to admit the object.
 */
export async function admit(bed, space, { resources, operations = ["CREATE", "UPDATE"], timeoutSeconds = 30 }, decide) {
  let isCalled = false;
  const clientConfig = await clientConfigOf(async (response, incoming) => {
    const { request, ...review } = await json(incoming);
    isCalled = true;
    const verdict = request.name === PROBE ? undefined : await decide(request);
    const fields = Array.isArray(verdict) ? { patchType: "JSONPatch", patch: btoa(JSON.stringify(verdict)) } : verdict;
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ ...review, response: { uid: request.uid, allowed: true, ...fields } }));
  });
  const everywhere = { apiGroups: ["*"], apiVersions: ["*"], scope: "Namespaced" };
  const webhook = {
    name: "policy.example.com",
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    timeoutSeconds,
    clientConfig,
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": space } },
    rules: [
      { ...everywhere, resources, operations },
      { ...everywhere, resources: ["podtemplates"], operations: ["CREATE"] },
    ],
  };
  await bed.put(namespace(space), {
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "MutatingWebhookConfiguration",
    metadata: { name: `policy-${space}` },
    webhooks: [webhook],
  });
  // Mutation comes before validation, so even an empty template shows whether the webhook is called yet.
  const probe = { apiVersion: "v1", kind: "PodTemplate", metadata: { name: PROBE, namespace: space } };
  await eventually(async () => {
    await bed.cluster.client.create(probe, { dryRun: true }).catch(() => undefined);
    return isCalled;
  });
}
