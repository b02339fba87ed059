import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { EXECUTABLE } from "../../scripts/testbed/operator.js";
import { printYamlDocuments } from "../../src/manifest/yaml/write.js";

const folders = [];
afterAll(() => folders.forEach((folder) => rmSync(folder, { recursive: true, force: true })));

/** A temporary folder with these files. A list of objects is written as YAML documents. */
export function folderWith(files = {}) {
  const folder = mkdtempSync(join(tmpdir(), "provider-operator-test-"));
  folders.push(folder);
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), Array.isArray(content) ? printYamlDocuments(content) : content);
  }
  return folder;
}

export function exec(command, args, { input = "", env = {}, cwd } = {}) {
  return new Promise((resolve) => {
    // Never the user's own cluster.
    const options = {
      cwd,
      env: { ...process.env, KUBECONFIG: "/nonexistent", KUBERNETES_SERVICE_HOST: "", ...env },
      maxBuffer: 2 ** 28,
    };
    const child = execFile(command, args, options, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    );
    child.stdin.on("error", () => undefined).end(input);
  });
}

/** Standard output of a program that must succeed. */
export async function output(command, args, options) {
  const { code, stdout, stderr } = await exec(command, args, options);
  if (code !== 0) throw new Error(`${command} ${args.join(" ")} ended with ${code}:\n${stdout}${stderr}`);
  return stdout;
}

/** Runs the built command in a folder that holds `files`. */
export function cli(args, { files, node = [], ...options } = {}) {
  const words = typeof args === "string" ? args.split(" ") : args;
  return exec(process.execPath, [...node, EXECUTABLE, ...words], { cwd: folderWith(files), ...options });
}
