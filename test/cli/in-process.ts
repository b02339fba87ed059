import { Readable } from "node:stream";
import { jest } from "@jest/globals";
import { runProgram } from "../../src/cli/program.js";
import { folderWith } from "../support/cli.js";

/**
 * Runs a command in this process, in a folder that holds `files`. It takes a few milliseconds, where a new process
 * takes a hundred. It borrows the process's streams and folder, so calls must not overlap.
 */
export async function run(args, { files, input = "", cwd = folderWith(files) } = {}) {
  const result = { code: 0, stdout: "", stderr: "" };
  const home = process.cwd();
  const { KUBECONFIG, KUBERNETES_SERVICE_HOST } = process.env;
  const { stdin } = process;
  const isTTY = [process.stdout.isTTY, process.stderr.isTTY];
  const spies = ["stdout", "stderr"].map((name) =>
    jest.spyOn(process[name], "write").mockImplementation((text) => Boolean((result[name] += text))),
  );
  setStdin(Readable.from([Buffer.from(input)]));
  [process.stdout.isTTY, process.stderr.isTTY] = [false, false];
  // Never the user's own cluster.
  setEnv({ KUBECONFIG: "/nonexistent", KUBERNETES_SERVICE_HOST: "" });
  process.chdir(cwd);
  try {
    await runProgram(typeof args === "string" ? args.split(" ") : args);
    return { ...result, code: process.exitCode };
  } finally {
    process.exitCode = undefined;
    process.chdir(home);
    setEnv({ KUBECONFIG, KUBERNETES_SERVICE_HOST });
    [process.stdout.isTTY, process.stderr.isTTY] = isTTY;
    setStdin(stdin);
    for (const spy of spies) spy.mockRestore();
  }
}

/** Runs a command beside a p.yaml that holds these objects. */
export const onFiles = (args, ...objects) => run(args, { files: { "p.yaml": objects } });

function setStdin(value) {
  Object.defineProperty(process, "stdin", { value, configurable: true });
}

function setEnv(variables) {
  for (const [name, value] of Object.entries(variables)) {
    if (value === undefined) delete process.env[name];
    else process.env[name] = value;
  }
}
