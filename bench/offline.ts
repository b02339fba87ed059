import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { EXECUTABLE } from "../scripts/testbed/operator.js";
import { program, ROOT } from "../scripts/testbed/programs.js";
import { asProvider } from "../src/api/provider.js";
import type { JsonMap } from "../src/manifest/json.js";
import { printYaml, printYamlDocuments } from "../src/manifest/yaml/write.js";
import { listVariables } from "../src/render/variables/list.js";
import { Substitution } from "../src/render/variables/substitution.js";
import { localRelease } from "../src/source/store/local-repository.js";
import { figureOf, growthOf, repeat, rowOf, timeProcess, type Row } from "./measure.js";
import { CORE_VERSION, hundredPatches, multiplied, providerFor, threePatches } from "./workload.js";

const ROUNDS = 15;
const LINTED = ["cluster-api", "bootstrap-kubeadm", "control-plane-kubeadm", "infrastructure-aws"];

/** Whole processes, with YAML out. */
export async function* offline(repository: string, scratch: string): AsyncGenerator<Row> {
  function write(name: string, text: string): string {
    mkdirSync(dirname(join(scratch, name)), { recursive: true });
    writeFileSync(join(scratch, name), text);
    return join(scratch, name);
  }
  const core = asProvider(providerFor("cluster-api"));
  const { version, metadata, components } = localRelease(repository, core, CORE_VERSION);
  const file = (patches: JsonMap[]): string =>
    write(`${patches.length}.yaml`, printYaml(providerFor("cluster-api", { version, patches })));
  const [three, hundred] = [file(threePatches()), file(hundredPatches())];
  const render = (provider: string, releases = repository): Promise<number> =>
    timeProcess(process.execPath, [EXECUTABLE, "render", "-f", provider, "--releases", releases]);

  write("kustomize/release.yaml", new Substitution(new Map()).apply(components).text);
  const base = dirname(
    write("kustomize/kustomization.yaml", printYaml({ resources: ["release.yaml"], patches: threePatches() })),
  );
  const kustomize = (): Promise<number> => timeProcess(program("kustomize"), ["build", base]);
  yield rowOf(
    `\`render\` of cluster-api ${version}`,
    "`kustomize build`",
    await repeat(ROUNDS, async () => [await render(three), await kustomize()]),
  );
  yield growthOf(
    "`render`, 100 patches",
    "3 patches",
    await repeat(ROUNDS, async () => [await render(hundred), await render(three)]),
  );

  yield await lintRow(repository, write);

  write(`large/cluster-api/${version}/metadata.yaml`, metadata);
  write(`large/cluster-api/${version}/core-components.yaml`, multiplied(components, 10));
  yield growthOf(
    "`render`, ten times the release",
    "the usual size",
    await repeat(5, async () => [await render(three, join(scratch, "large")), await render(three)]),
  );
  yield figureOf("Our own files in the image", [imageBytes() / 1e6], "MB");
}

/** The size of what the Dockerfile's last stage copies. Its `dist` holds the executable alone. */
function imageBytes(): number {
  const lastStage =
    readFileSync(join(ROOT, "Dockerfile"), "utf8")
      .split(/^FROM /m)
      .at(-1) ?? "";
  const sources = [...lastStage.matchAll(/^COPY (?:--\S+ )?(.*) \S+$/gm)].flatMap(([, list = ""]) => list.split(" "));
  const sizeOf = (path: string): number =>
    statSync(path).isDirectory()
      ? readdirSync(path).reduce((sum, name) => sum + sizeOf(join(path, name)), 0)
      : statSync(path).size;
  return sources.reduce((sum, path) => sum + sizeOf(join(ROOT, path.replace("/app/dist", "dist/cli"))), 0);
}

/** Each side reads the newest release of four providers, and gives each the same three patches. */
async function lintRow(repository: string, write: (name: string, text: string) => string): Promise<Row> {
  const spec = { patches: threePatches(), configSecret: { name: "variables" } };
  const providers = LINTED.map((label) => providerFor(label, spec));
  const versions = providers.map((provider, index) => {
    const { version, components } = localRelease(repository, asProvider(provider), undefined);
    const required = listVariables(components).filter((variable) => variable.required);
    const values = new Map(required.map(({ name }) => [name, "bWFkZSB1cA=="]));
    write(`four/${index}.yaml`, new Substitution(values).apply(components).text);
    return `${LINTED[index]} ${version}`;
  });
  const resources = LINTED.map((_, index) => `${index}.yaml`);
  const base = dirname(write("four/kustomization.yaml", printYaml({ resources, patches: threePatches() })));
  const file = write("four.yaml", printYamlDocuments(providers));
  const lint = [EXECUTABLE, "lint", "--no-secrets", "-f", file, "--releases", repository];
  const pairs = await repeat<[number, number]>(5, async () => [
    await timeProcess(process.execPath, lint),
    await timeProcess(program("kustomize"), ["build", base]),
  ]);
  return rowOf(`\`lint\` of ${versions.join(", ")}`, "`kustomize build` of them", pairs);
}
