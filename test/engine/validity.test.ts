import { deployment, sampleProvider } from "../../scripts/testbed/sample.js";
import { ApplyError } from "../../src/apply/problems.js";
import { Mask } from "../../src/diff/mask.js";
import { blame } from "../../src/engine/status/blame.js";
import { explainApplyError } from "../../src/engine/status/explain-problems.js";
import { parsePath } from "../../src/manifest/path.js";
import { printYaml } from "../../src/manifest/yaml/write.js";
import { formatDiagnostic } from "../../src/patch/diagnostic.js";
import { readComponents } from "../../src/render/components.js";
import { renderComponents } from "../../src/render/render.js";
import { isReleasedField, unknownFieldWarnings, withoutFields } from "../../src/render/unknown-fields.js";
import { checkValidity } from "../../src/review/checks/validity.js";
import { finish } from "../../src/util/work.js";

const MANAGER = "spec.template.spec.containers[name=manager]";
const FIRST = "spec.template.spec.containers[0]";
const fromField = { name: "POD_NAMESPACE", valueFrom: { fieldRef: { fieldPath: "metadata.namespace" } } };

const podPatch = (spec) => ({ target: { kind: "Deployment" }, patch: { spec: { template: { spec } } } });
const managerPatch = (fields) => podPatch({ containers: [{ name: "manager", ...fields }] });

function render(container, patches = [], more = {}) {
  const references = { variables: new Map(), additionalManifests: "", patchesFrom: [], ...more };
  const components = finish(readComponents(printYaml(deployment("demo", container)), references));
  const rendered = finish(
    renderComponents(components, sampleProvider("demo", { patches }), { version: "v1.0.0", references }),
  );
  return { rendered, history: rendered.histories[0], errors: checkValidity({ rendered }).map(formatDiagnostic) };
}

describe("what the server would refuse", () => {
  test("is blamed on the patch that put a value beside the release's valueFrom", () => {
    const patches = [managerPatch({ env: [{ name: "POD_NAMESPACE", value: "fixed" }] }), managerPatch({ tty: true })];
    const { errors, history } = render({ env: [fromField] }, patches);
    expect(errors).toEqual([
      `patches[0]: Deployment/demo: ${MANAGER}.env[name=POD_NAMESPACE].valueFrom: cannot be set beside value; a patch removes either by setting it to null`,
    ]);
    expect(blame(history, parsePath(`${FIRST}.env[0].valueFrom`)).title).toBe("patches[0]");
  });

  test("is nothing once a later patch has mended it, and the last to break it again is blamed", () => {
    const mount = managerPatch({ volumeMounts: [{ name: "certs", mountPath: "/certs" }] });
    const volume = podPatch({ volumes: [{ name: "certs" }] });
    expect(render({}, [mount, volume]).errors).toEqual([]);
    const { errors, history } = render({}, [mount, volume, podPatch({ volumes: null })]);
    expect(errors).toEqual([
      expect.stringMatching(/^patches\[2\]: .*volumeMounts\[name=certs\].name: the pod's volumes/),
    ]);
    expect(blame(history, parsePath(`${FIRST}.volumeMounts[0].name`)).title).toBe("patches[2]");
  });

  test("is not blamed on a patch beside a fault of the release", () => {
    const { errors, history } = render({ imagePullPolicy: "Sometimes" }, [managerPatch({ tty: true })]);
    expect(errors).toEqual([]);
    expect(blame(history, parsePath(`${FIRST}.imagePullPolicy`)).title).toBe("the release");
  });

  test("is blamed on nobody when the rule is unknown and a patch changed a neighbour", () => {
    const { history } = render({}, [managerPatch({ tty: true })]);
    expect(blame(history, parsePath(`${FIRST}.tty`)).title).toBe("patches[0]");
    expect(blame(history, parsePath(`${FIRST}.image`))).toBeUndefined();
    expect(blame(history, parsePath("spec.selector.matchLabels")).title).toBe("the release");
  });

  test("is traced to a patch only for the refusals that the message shows", () => {
    const { history } = render({}, [managerPatch({ tty: true })]);
    const refusal = { path: parsePath(`${FIRST}.tty`), message: "Forbidden" };
    const changesAt = history.changesAt.bind(history);
    function explain(refusals) {
      let lookups = 0;
      history.changesAt = (path) => (lookups++, changesAt(path));
      const error = new ApplyError([
        { type: "invalid", object: history.current, fields: Array(refusals).fill(refusal) },
      ]);
      return { lines: explainApplyError(error, [history], new Mask(), true).message.split("\n"), lookups };
    }
    const { lines, lookups } = explain(500);
    expect(lines.slice(4)).toEqual([
      `Deployment/demo: ${FIRST}.tty: Forbidden (set by patches[0])`,
      "and 495 more",
      "Nothing was written.",
    ]);
    expect(lookups).toBe(explain(5).lookups);
  });

  test("names the variable that fills the field, and not its value", () => {
    const { errors } = render({ name: "${NAME}" }, [], { variables: new Map([["NAME", "Not_A_Name"]]) });
    expect(errors).toEqual([expect.stringMatching(/^spec.configSecret: .*name: must be .*variable NAME\)$/)]);
  });

  test("is not judged from a placeholder", () => {
    const container = { imagePullPolicy: "${POLICY}", resources: { limits: { memory: "${MEMORY}" } } };
    const patches = [managerPatch({ resources: { requests: { memory: "1Gi" } }, workingDirr: "/" })];
    expect(render(container, patches, { placeholdersForMissing: true }).errors).toEqual([
      expect.stringContaining("workingDirr: unknown field"),
    ]);
  });
});

describe("an unknown field", () => {
  const path = parsePath(`${FIRST}.runAsUser`);

  test("of the release is a warning, and can be dropped", () => {
    const { errors, history } = render({ runAsUser: 1 }, [managerPatch({ tty: true })]);
    expect(errors).toEqual([]);
    expect(unknownFieldWarnings(history).map(formatDiagnostic)).toEqual([
      `the release: Deployment/demo: ${FIRST}.runAsUser: unknown field in Kubernetes v1.34; it is dropped unless the cluster knows it`,
    ]);
    expect(isReleasedField(history, path)).toBe(true);
    expect(withoutFields(history.current, [path])).toEqual(render({ tty: true }).history.current);
  });

  test.each([{}, { runAsUser: 1 }])("that a patch sets over %j is an error", (container) => {
    const { errors, history } = render(container, [managerPatch({ runAsUser: 2 })]);
    expect(errors).toEqual([`patches[0]: Deployment/demo: ${MANAGER}.runAsUser: unknown field`]);
    expect(unknownFieldWarnings(history)).toEqual([]);
    expect(isReleasedField(history, path)).toBe(false);
  });
});
