import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../scripts/testbed/programs.js";
import { sampleProvider } from "../../scripts/testbed/sample.js";
import { equal } from "../../src/manifest/json.js";
import { readDocument } from "../../src/manifest/yaml/read.js";
import { formatDiagnostic } from "../../src/patch/diagnostic.js";
import { readComponents } from "../../src/render/components.js";
import { renderComponents } from "../../src/render/render.js";
import { runChecks } from "../../src/review/checks/index.js";
import { finish } from "../../src/util/work.js";
import { describeWith, shared } from "../support/needs.js";

const section = /^## The ten most common changes$(.*?)^## Check/ms.exec(
  readFileSync(join(ROOT, "docs/patching.md"), "utf8"),
)[1];
const blocks = [...section.matchAll(/^```yaml\n(.*?)^```$/gms)].map(([, text]) => text);
const RECIPES = blocks.filter((text) => text.startsWith("  "));
const POLICY = readDocument(blocks.find((text) => text.startsWith("# policy.yaml"))).data.patches;

function foldersIn(folder) {
  const entries = existsSync(folder) ? readdirSync(folder, { withFileTypes: true }) : [];
  return entries.filter((entry) => entry.isDirectory()).map(({ name }) => name);
}

describeWith("shared")("the recipes of the patching guide", () => {
  const releases = foldersIn(shared("releases")).flatMap((label) =>
    foldersIn(shared("releases", label)).map((version) => [label, version]),
  );

  test("are found, and so are the releases", () => {
    expect(RECIPES.length).toBeGreaterThan(10);
    expect(releases.length).toBeGreaterThan(10);
  });

  test.each(releases)("each changes %s %s, with no warning or error", (label, version) => {
    const files = readdirSync(shared("releases", label, version));
    const text = readFileSync(
      shared(
        "releases",
        label,
        version,
        files.find((name) => name !== "metadata.yaml"),
      ),
      "utf8",
    );
    const variables = new Map([...text.matchAll(/\$\{(\w+)\}/g)].map(([, name]) => [name, "bWFkZS11cA=="]));
    const references = { variables, additionalManifests: "", patchesFrom: [] };
    const components = finish(readComponents(text, references));
    function check(spec) {
      const provider = sampleProvider("demo", spec);
      const patchesFrom = spec.patchesFrom ? [{ name: "policy", text: POLICY }] : [];
      const rendered = finish(
        renderComponents(components, provider, { version, references: { ...references, patchesFrom } }),
      );
      const diagnostics = runChecks({ provider, version, rendered, applications: rendered.applications });
      return { rendered, said: diagnostics.filter(({ severity }) => severity !== "note").map(formatDiagnostic) };
    }

    const plain = check({});
    // A release with no metadata is not a provider, so it has no container called manager and needs no cert-manager.
    const fitting = files.includes("metadata.yaml") ? RECIPES : RECIPES.filter((recipe) => !recipe.includes("manager"));
    for (const recipe of fitting) {
      const { rendered, said } = check(readDocument(recipe));
      const hasEffect = !equal(rendered.objects, plain.rendered.objects) || rendered.report.some((one) => one.skipped);
      expect({ recipe, said, hasEffect }).toEqual({ recipe, said: plain.said, hasEffect: true });
    }
  });
});
