import { existsSync, readFileSync, watchFile } from "node:fs";
import type { IncomingMessage } from "node:http";
import https from "node:https";
import type { Server } from "node:net";
import { join } from "node:path";
import { isExpectedError } from "../api/errors.js";
import { POLICY_KIND } from "../api/kinds.js";
import { asPolicy, policyProblems } from "../api/provider-policy.js";
import { asProvider, isProviderObject } from "../api/provider.js";
import { patchSpecOf, specProblems } from "../api/validate.js";
import { wantedVersionOf } from "../api/wanted-version.js";
import { parseJson, printJson } from "../manifest/json-text.js";
import { asMap, equal, type JsonMap } from "../manifest/json.js";
import { MAX_OBJECT_BYTES, OPERATOR_LIMITS } from "../manifest/limits.js";
import { staticChecks } from "../patch/checks/static-checks.js";
import { formatDiagnostic } from "../patch/diagnostic.js";
import { checkEntry, listEntries, type MapPatchType } from "../patch/entries.js";
import { messageOf } from "../util/errors.js";
import { truncate } from "../util/text.js";
import { limitingSteps } from "../util/work.js";
import { listen, NOT_FOUND, type Route } from "./listen.js";
import type { Logger } from "./logger.js";
import type { OperatorOptions } from "./options.js";

const MOST_WARNINGS = 20;

/** Judges a Provider or a policy by itself. It reads nothing from the cluster, so a caller learns only about what it sent. */
function review(request: JsonMap, defaultType: MapPatchType): JsonMap {
  const object = asMap(request.object);
  // An unchanged spec always passes, so that a stored bad Provider can still lose its finalizer.
  const isSameSpec = request.operation === "UPDATE" && equal(object.spec, asMap(request.oldObject).spec);
  const isPolicy = object.kind === POLICY_KIND;
  if (!(isPolicy || isProviderObject(object)) || isSameSpec) return { allowed: true };
  const provider = asProvider(object);
  const refuse = (message: string): JsonMap => ({ allowed: false, status: { code: 400, message } });
  try {
    // The process renders for every Provider meanwhile, so one spec must not hold it for long.
    return limitingSteps(OPERATOR_LIMITS.stretchSteps ?? Infinity, () => {
      const problems = isPolicy ? policyProblems(asPolicy(object), defaultType) : specProblems(provider, defaultType);
      if (problems.length > 0) return refuse(problems.map(({ message }) => message).join("\n"));
      const warnings = listEntries(patchSpecOf(provider.spec ?? {})).flatMap((raw) =>
        staticChecks(checkEntry(raw, defaultType), wantedVersionOf(provider)).map((diagnostic) =>
          truncate(formatDiagnostic(diagnostic).replace(/\p{Cc}/gu, " "), 250),
        ),
      );
      return { allowed: true, warnings: warnings.slice(0, MOST_WARNINGS) };
    });
  } catch (error) {
    if (!isExpectedError(error)) throw error;
    return refuse(error.message);
  }
}

async function readRequest(incoming: IncomingMessage): Promise<JsonMap | undefined> {
  let text = "";
  for await (const chunk of incoming.setEncoding("utf8") as AsyncIterable<string>) {
    text += chunk;
    if (text.length > MAX_OBJECT_BYTES) return undefined;
  }
  try {
    return asMap(asMap(parseJson(text)).request);
  } catch {
    return undefined;
  }
}

/** Serves only where a certificate is mounted, and follows its renewals. */
export async function serveWebhook(options: OperatorOptions, logger: Logger): Promise<Server | undefined> {
  const [certFile, keyFile] = [join(options.webhookCertDir, "tls.crt"), join(options.webhookCertDir, "tls.key")];
  if (!existsSync(certFile)) return undefined;
  const tls = (): https.ServerOptions => ({
    cert: readFileSync(certFile),
    key: readFileSync(keyFile),
    minVersion: options.tlsMinVersion,
  });
  const server = https.createServer(tls());
  const reload = (): void => {
    try {
      server.setSecureContext(tls());
    } catch (error) {
      logger.warn("cannot load the renewed webhook certificate", { error: messageOf(error) });
    }
  };
  for (const file of [certFile, keyFile]) watchFile(file, { persistent: false, interval: 2000 }, reload);

  const route: Route = async (incoming, path) => {
    // Upstream's paths are served too: its configurations fail closed, and may outlive it.
    if (!/^\/(?:validate|mutate)/.test(path)) return NOT_FOUND;
    const request = await readRequest(incoming);
    if (!request?.uid) return { status: 400, body: "expected an AdmissionReview\n" };
    const verdict = path.startsWith("/mutate") ? { allowed: true } : review(request, options.defaultPatchType);
    const body = printJson({
      apiVersion: "admission.k8s.io/v1",
      kind: "AdmissionReview",
      response: { uid: request.uid, ...verdict },
    });
    return { status: 200, body, contentType: "application/json" };
  };
  return listen("webhook", server, { host: options.webhookHost, port: options.webhookPort }, route, logger);
}
