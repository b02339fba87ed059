import { asText, isMap, type JsonMap } from "../../manifest/json.js";
import { formatPath, getAt } from "../../manifest/path.js";
import { checkSchema } from "../../manifest/schema/check.js";
import { builtin, schemaOf } from "../../manifest/schema/schema.js";
import { nearest } from "../../util/suggest.js";
import { unknownCodeWarnings, withoutAllowed } from "../allow.js";
import { warning, type Diagnostic } from "../diagnostic.js";
import type { Entry, PatchStep } from "../entry.js";
import { patchOrigin } from "../origin.js";
import { pinnedImage } from "./containers.js";
import { EMPTY_PATCH, emptyTargetWarnings, KINDLESS_PATCH } from "./targeting.js";

/** `target: {}` says that every object is meant. `target:` with nothing after it is more likely a slip. */
export function checkUntargeted(entry: Entry): Diagnostic[] {
  const written = getAt(entry.raw, ["target"]);
  if (isMap(written) || entry.steps.every(({ target }) => target.length > 0)) return [];
  const found = warning("untargeted", patchOrigin(entry), "has no target, so it applies to every object");
  return [{ ...found, severity: written === null ? "warning" : "note" }];
}

/** What looks wrong about a well-formed entry even without the objects that it is for. */
export function staticChecks(entry: Entry, version = ""): Diagnostic[] {
  const ownVersion = version && entry.appliesTo(version) ? version : "";
  const findings = entry.steps.flatMap((step) => checkStep(step, ownVersion));
  if (entry.steps.length === 0) findings.push({ code: "no-change", detail: EMPTY_PATCH });
  return withoutAllowed([
    ...unknownCodeWarnings(entry),
    ...checkUntargeted(entry),
    ...emptyTargetWarnings(entry),
    ...findings.map(({ code, detail }) => warning(code, patchOrigin(entry), detail)),
  ]);
}

type Finding = Pick<Diagnostic, "code" | "detail">;

function checkStep({ target, body }: PatchStep, version: string): Finding[] {
  const kind = target.find(({ field }) => field === "kind")?.wanted;
  if (kind === "") return [{ code: "no-match", detail: KINDLESS_PATCH }];
  if (kind === undefined || !/^\w+$/.test(kind)) return [];
  const builtinKinds = Object.keys(builtin().kinds);
  const known = builtinKinds.find((name) => name.endsWith(`/${kind}`));
  if (!known) {
    const meant = nearest(
      kind,
      builtinKinds.map((name) => name.replace(/.*\//, "")),
    );
    return meant && Math.abs(meant.length - kind.length) <= 1
      ? [{ code: "no-match", detail: `no built-in kind is called ${kind}; did you mean "${meant}"?` }]
      : [];
  }
  if (!("patch" in body)) return [];
  const misfits = checkSchema(body.patch, schemaOf({ apiVersion: known.replace(/\/[^/]*$/, ""), kind }))
    // A patch need not repeat required fields, and its directives are in no schema.
    .filter(({ path }) => getAt(body.patch, path) !== undefined && !path.some((key) => String(key).startsWith("$")))
    .map(({ path, message }): Finding => ({ code: "invalid-field", detail: `${formatPath(path)}: ${message}` }));
  return [...misfits, ...checkManagerImage(body.patch, version)];
}

function checkManagerImage(patch: JsonMap, version: string): Finding[] {
  const image = asText(getAt(patch, ["spec", "template", "spec", "containers", { name: "manager" }, "image"]));
  const pin = pinnedImage({ name: "manager", image }, version);
  return pin ? [{ code: "image-version", detail: `pins container "manager" ${pin}` }] : [];
}
