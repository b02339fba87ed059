import { readdirSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { Operator } from "../../scripts/testbed/operator.js";
import { folderWith, output } from "../support/cli.js";
import { labelPatch, useCluster } from "../support/cluster.js";
import { copyOfSources } from "../support/install.js";
import { IS_THOROUGH } from "../support/needs.js";

const bed = useCluster({ operator: false });
const npm = (cwd, ...args) => output("npm", [...args, "--prefer-offline", "--no-audit", "--no-fund"], { cwd });

async function packed() {
  const folder = copyOfSources();
  symlinkSync(resolve("node_modules"), join(folder, "node_modules"));
  return join(folder, (await npm(folder, "pack", "--silent")).trim());
}

async function committed() {
  const cwd = copyOfSources();
  const identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
  for (const args of [["init"], ["add", "."], [...identity, "commit", "-m", "Sources"]])
    await output("git", args, { cwd });
  return `git+file://${cwd}`;
}

test.each([["npm pack", packed], ...(IS_THOROUGH ? [["a git URL", committed]] : [])])(
  "installed from %s, it renders, imports, and installs a patched provider",
  async (name, source) => {
    const use = `import { applyPatches, type KubeObject } from "provider-operator";
      const objects: KubeObject[] = applyPatches([{ kind: "A" }], { patches: [{ patch: { b: 1 } }] }).objects;
      console.log(JSON.stringify(objects));`;
    const home = folderWith({ "package.json": '{"type": "module"}', "use.ts": use });
    await npm(home, "install", await source());
    expect(readdirSync(join(home, "node_modules/provider-operator")).sort()).toEqual([
      "LICENSE",
      "config",
      "crds",
      "dist",
      "package.json",
    ]);

    const bin = (command) => join(home, "node_modules/.bin", command);
    const rendered = await output(
      bin("kubectl-provider"),
      ["render", "-f", resolve("examples/provider.yaml"), "--releases", resolve("examples/repository")],
      { cwd: home },
    );
    expect(rendered).toContain("memory: 1Gi");
    await output(resolve("node_modules/.bin/tsc"), ["use.ts", "--strict", "--module", "nodenext"], { cwd: home });
    expect(await output(process.execPath, ["use.js"], { cwd: home })).toBe('[{"kind":"A","b":1}]\n');

    const operator = await new Operator(bed.cluster.plane.kubeconfig, [], {}, bin("provider-operator")).logged();
    const sample = name === "npm pack" ? "packed" : "cloned";
    await bed.install("cluster-api");
    await bed.install(sample, { patches: [labelPatch("Service", { team: "platform" })] });
    expect((await bed.get("Service", sample)).metadata.labels.team).toBe("platform");
    expect(await operator.stop("SIGTERM")).toBe(0);

    // The operator's manifests are read from the package, and not from a checkout.
    const init = ["init", "--image=r.example/operator:1", "--dry-run", `--kubeconfig=${bed.cluster.plane.kubeconfig}`];
    expect(await output(bin("provider-operator"), init, { cwd: home })).toContain(
      "create Deployment/provider-operator",
    );
  },
  400_000,
);
