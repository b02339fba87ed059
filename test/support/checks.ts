import { sampleProvider } from "../../scripts/testbed/sample.js";
import { readDocument } from "../../src/manifest/yaml/read.js";
import { printYamlDocuments } from "../../src/manifest/yaml/write.js";
import { formatDiagnostic } from "../../src/patch/diagnostic.js";
import { readComponents } from "../../src/render/components.js";
import { renderComponents } from "../../src/render/render.js";
import { runChecks } from "../../src/review/checks/index.js";
import { finish } from "../../src/util/work.js";

/** Renders these objects in this process. `spec` is a Provider's spec, or its fields as YAML. */
export function checked(objects, spec, { version = "v1.0.0", previous, variables = {}, ...context } = {}) {
  const provider = sampleProvider("demo", typeof spec === "string" ? readDocument(`{${spec}}`) : spec);
  const references = { variables: new Map(Object.entries(variables)), additionalManifests: "", patchesFrom: [] };
  const components = finish(readComponents(printYamlDocuments(objects), references));
  const rendered = finish(renderComponents(components, provider, { version, references, ...context }));
  const input = { provider, version, rendered, applications: rendered.applications, previous };
  const diagnostics = runChecks(input);
  const linesOf = (severity) =>
    diagnostics.filter((one) => one.severity === severity).map((one) => `${one.code}: ${formatDiagnostic(one)}`);
  const [errors, warnings, notes] = ["error", "warning", "note"].map(linesOf);
  return { ...input, objects: rendered.objects, diagnostics, errors, warnings, notes };
}
