// Builds what a release consists of into release/, and publishes nothing.
// usage: npm run release -- [--image REPOSITORY] [-- FLAGS FOR THE IMAGE BUILD]
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { messageOf } from "../src/util/errors.js";
import { findProgram, installPrograms, program } from "./testbed/programs.js";

const OUTPUT = "release";
const { name, version } = JSON.parse(readFileSync("package.json", "utf8")) as { name: string; version: string };

function run(command: string, ...args: string[]): string {
  return execFileSync(command, args, { encoding: "utf8", maxBuffer: 2 ** 26, stdio: ["ignore", "pipe", "inherit"] });
}

function replaceOnce(text: string, from: string, to: string): string {
  const parts = text.split(from);
  if (parts.length !== 2) throw new Error(`expected "${from}" once in config/; does it have package.json's version?`);
  return parts.join(to);
}

function buildManifest(repository: string): void {
  const manifest = run(program("kubectl"), "kustomize", "config/default");
  const text = replaceOnce(manifest, `image: ${name}:${version}\n`, `image: ${repository}:${version}\n`);
  writeFileSync(join(OUTPUT, "install.yaml"), text);
}

function buildChart(repository: string): void {
  const chart = join(OUTPUT, "chart");
  cpSync("config/chart", chart, { recursive: true });
  const values = join(chart, "values.yaml");
  writeFileSync(values, replaceOnce(readFileSync(values, "utf8"), `repository: ${name}`, `repository: ${repository}`));
  run(program("helm"), "package", chart, `--version=${version}`, `--app-version=${version}`, `--destination=${chart}`);
  // Helm and npm would give their archives the same name.
  cpSync(join(chart, `${name}-${version}.tgz`), join(OUTPUT, `${name}-chart-${version}.tgz`));
  rmSync(chart, { recursive: true });
}

function buildPackage(): void {
  // Packing builds dist/ again, but would keep files that an earlier build left there.
  rmSync("dist", { recursive: true, force: true });
  run("npm", "pack", "--silent", `--pack-destination=${OUTPUT}`);
}

function buildImage(builder: string, repository: string, flags: string[]): void {
  const image = `${repository}:${version}`;
  const archive = join(OUTPUT, `${name}-image-${version}.tar`);
  run(builder, "build", ...flags, `--tag=${image}`, ".");
  if (builder.endsWith("buildah")) run(builder, "push", image, `docker-archive:${archive}:${image}`);
  else run(builder, "save", `--output=${archive}`, image);
}

function writeChecksums(): void {
  const sha256 = (file: string): string =>
    createHash("sha256")
      .update(readFileSync(join(OUTPUT, file)))
      .digest("hex");
  const lines = readdirSync(OUTPUT).map((file) => `${sha256(file)}  ${file}\n`);
  writeFileSync(join(OUTPUT, "SHA256SUMS"), lines.join(""));
}

try {
  const { values, positionals } = parseArgs({
    options: { image: { type: "string", default: name } },
    allowPositionals: true,
  });
  if (/[:@][^/]*$/.test(values.image)) throw new Error(`--image takes no tag or digest; the tag is ${version}`);
  const builder = findProgram("buildah") ?? findProgram("docker");
  if (!builder) throw new Error("building the image needs buildah or docker");
  await installPrograms(["helm", "kubectl"]);

  rmSync(OUTPUT, { recursive: true, force: true });
  mkdirSync(OUTPUT);
  buildManifest(values.image);
  buildChart(values.image);
  buildPackage();
  buildImage(builder, values.image, positionals);
  writeChecksums();
  for (const file of readdirSync(OUTPUT)) console.log(join(OUTPUT, file));
} catch (error) {
  console.error(`error: ${messageOf(error)}`);
  process.exitCode = 1;
}
