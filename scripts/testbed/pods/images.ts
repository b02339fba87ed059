import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { ROOT } from "../programs.js";
import { pathOf } from "./programs.js";
import { NEW, OLD, sampleImage } from "./release.js";
import { PAUSE_IMAGE } from "./servers.js";

const run = promisify(execFile);

/** Files of this machine, given as arguments for tar. */
type Layer = readonly string[];

export interface Image {
  name: string;
  entrypoint: readonly string[];
  layers: readonly Layer[];
}

/** This machine's Node.js and `sleep` at their usual paths, with their libraries. No registry is asked. */
async function baseLayer(): Promise<Layer> {
  const programs = [process.execPath, pathOf("sleep")];
  const { stdout } = await run("ldd", programs);
  const libraries = new Set(stdout.match(/\/\S+(?= \(0x)/g));
  // The image has no linker cache, so each library goes where the linker looks by default. The linker keeps its path.
  const moves = [String.raw`s|.*/\(lib[^/]*\)$|usr/lib/\1|`, String.raw`s:.*/\(node\|sleep\)$:usr/bin/\1:`];
  return [...moves.map((move) => `--transform=${move}`), ...programs, ...libraries];
}

/** What `run` needs of the Dockerfile's image, from the build at hand. */
const OPERATOR_LAYER = [`--directory=${ROOT}`, "--transform=s|^|app/|", "package.json", "dist/cli"];

function operatorEntrypoint(): string[] {
  const [, list = ""] = /^ENTRYPOINT (.*)$/m.exec(readFileSync(join(ROOT, "Dockerfile"), "utf8")) ?? [];
  return JSON.parse(list) as string[];
}

/** The name that the operator's manifests use. */
export const [, OPERATOR_IMAGE = ""] =
  /image: (\S+)/.exec(readFileSync(join(ROOT, "config/default/deployment.yaml"), "utf8")) ?? [];

/** The images that the test bed starts with. */
export async function standardImages(): Promise<Image[]> {
  const base = await baseLayer();
  const manager = [`--directory=${join(ROOT, "scripts/testbed/pods")}`, "manager.mjs"];
  return [
    { name: PAUSE_IMAGE, entrypoint: ["sleep", "infinity"], layers: [base] },
    { name: OPERATOR_IMAGE, entrypoint: operatorEntrypoint(), layers: [base, OPERATOR_LAYER] },
    ...[OLD, NEW].map((version) => ({
      name: sampleImage(version),
      entrypoint: ["node", "/manager.mjs", `--version=${version}`],
      layers: [base, manager],
    })),
  ];
}

/** Writes the images to `archive` in the format of `docker save`. */
export async function saveImages(images: readonly Image[], archive: string): Promise<void> {
  const folder = mkdtempSync(`${archive}-`);
  const packed = new Map<Layer, { file: string; digest: string }>();
  for (const layer of new Set(images.flatMap(({ layers }) => layers))) {
    const file = `layer-${packed.size}.tar`;
    await run("tar", ["-cf", join(folder, file), "--dereference", "--hard-dereference", "--mode=a+rX", ...layer]);
    const hash = createHash("sha256").update(readFileSync(join(folder, file)));
    packed.set(layer, { file, digest: `sha256:${hash.digest("hex")}` });
  }
  const manifest = images.map(({ name, entrypoint, layers }, index) => {
    const config = {
      os: "linux",
      architecture: process.arch === "x64" ? "amd64" : process.arch,
      config: { Entrypoint: entrypoint, User: "65532:65532", Env: ["PATH=/usr/bin", "NODE_ENV=production"] },
      rootfs: { type: "layers", diff_ids: layers.map((layer) => packed.get(layer)?.digest) },
    };
    writeFileSync(join(folder, `config-${index}.json`), JSON.stringify(config));
    return { Config: `config-${index}.json`, RepoTags: [name], Layers: layers.map((layer) => packed.get(layer)?.file) };
  });
  writeFileSync(join(folder, "manifest.json"), JSON.stringify(manifest));
  await run("tar", ["-cf", archive, `--directory=${folder}`, "."]);
  rmSync(folder, { recursive: true });
}
