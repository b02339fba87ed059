import { classifyDryRunError } from "../../src/apply/plan/dry-run-errors.js";
import { ApplyError } from "../../src/apply/problems.js";
import { ApiError, ConnectionError, UnknownKindError } from "../../src/kube/errors.js";
import { crd, widget } from "../support/cluster.js";

const schema = { type: "object", properties: { size: { type: "integer" } } };
const definition = crd("example.com", ["v1"], schema);
const hooks = { kind: "ValidatingWebhookConfiguration", metadata: { name: "hooks" }, webhooks: [{ name: "ours.io" }] };
const spec = { objects: [definition, hooks, { kind: "Role", metadata: { name: "rendered" } }] };
const [settled, changing] = [false, true].map((isChanging) => ({ object: definition, isChanging }));

const status = (code, message) => new ApiError(code, { kind: "Status", message });
const down = (name) => status(500, `Internal error occurred: failed calling webhook "${name}": connection refused`);
const noConversion = status(500, "conversion webhook for example.com/v1, Kind=Widget failed: connection refused");
const newField = status(500, "failed to create typed patch object (a/w): .size: field not declared in schema");
const unknownKind = new UnknownKindError("not served");

/** Why the object goes on unverified, or the type of the problem that stops the plan. */
function verdictOn(error, ownCrd, size = 1) {
  try {
    return classifyDryRunError(error, widget("example.com", { size }), spec, ownCrd);
  } catch (thrown) {
    return thrown instanceof ApplyError ? thrown.problems[0].type : thrown;
  }
}

test.each([
  ["the provider's own webhook is down", down("ours.io"), settled, "the provider's own webhook does not answer yet"],
  ["another webhook is down", down("theirs.io"), settled, "denied"],
  ["its own webhook refuses", status(403, 'admission webhook "ours.io" denied the request'), settled, "denied"],
  ["its own conversion is down", noConversion, settled, "the provider's own webhook does not answer yet"],
  ["another's conversion is down", noConversion, undefined, "denied"],
  ["its CRD is new", unknownKind, changing, "its CRD is not applied yet"],
  ["nobody has its CRD", unknownKind, undefined, "unknown-kind"],
  ["its CRD gains the field", newField, changing, "its CRD is not applied yet"],
  ["its CRD lacks the field", newField, settled, "invalid"],
  [
    "it needs a rendered role",
    status(404, 'roles "rendered" not found'),
    undefined,
    "it needs rendered, which is not applied yet",
  ],
  ["it needs another role", status(404, 'roles "other" not found'), undefined, "denied"],
  ["its namespace is missing", status(404, 'namespaces "rendered" not found'), undefined, "denied"],
  [
    "the operator may not write it",
    status(403, 'widgets is forbidden: User "x" cannot patch'),
    settled,
    "no-permission",
  ],
])("a dry run fails because %s", (_, error, ownCrd, verdict) => {
  expect(verdictOn(error, ownCrd)).toBe(verdict);
});

test("an object that waits for its CRD is checked against that CRD", () => {
  expect(verdictOn(unknownKind, changing, "large")).toBe("invalid");
});

test.each([new ConnectionError("reset"), new ApiError(404, {}), status(503, "unavailable")])(
  "%s says nothing about the object",
  (error) => expect(verdictOn(error, changing)).toBe(error),
);
