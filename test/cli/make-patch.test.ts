import { parseManifests } from "../../src/index.js";
import { readDocument } from "../../src/manifest/yaml/read.js";
import { configMap, deployment, manager, managerPatch, sampleObjects } from "../support/cluster.js";
import { run } from "./in-process.js";

describe("make-patch", () => {
  async function make(edit, ...flags) {
    const edited = sampleObjects("demo");
    const result = await run(["make-patch", "a.yaml", "b.yaml", ...flags], {
      files: { "a.yaml": sampleObjects("demo"), "b.yaml": edit(edited) ?? edited },
    });
    return result.code === 0
      ? readDocument(result.stdout).map(({ patch, ...rest }) => ({ ...rest, patch: readDocument(patch) }))
      : result.stderr;
  }
  const target = { kind: "Deployment", name: "demo" };
  const setDirectory = (objects) => void (manager(objects[3]).workingDir = "/");

  test("prefers a keyed strategic patch", async () => {
    expect(await make(setDirectory)).toEqual([managerPatch({ workingDir: "/" }, { target })]);
  });

  test("guards indexes in RFC 6902", async () => {
    const at = "/spec/template/spec/containers/0";
    expect(await make(setDirectory, "--type=json")).toEqual([
      {
        target,
        patch: [
          { op: "test", path: `${at}/name`, value: "manager" },
          { op: "add", path: `${at}/workingDir`, value: "/" },
        ],
      },
    ]);
  });

  test("takes one flag away without restating the others", async () => {
    const [before, after] = [["--a", "--b"], ["--b"]].map((args) => [deployment("demo", { args })]);
    const { stdout } = await run("make-patch a.yaml b.yaml", { files: { "a.yaml": before, "b.yaml": after } });
    const patched = await run("patch --patches s.yaml a.yaml", { files: { "a.yaml": before, "s.yaml": stdout } });
    expect([parseManifests(patched.stdout), patched.stderr]).toEqual([after, ""]);
  });

  test("keeps an edit of a live copy that is a default only elsewhere", async () => {
    const probe = { httpGet: { port: 443 }, timeoutSeconds: 10 };
    const entries = await make((objects) => {
      for (const { metadata } of objects) metadata.uid = "1";
      objects[2].spec.clusterIP = "None";
      manager(objects[3]).livenessProbe = { ...probe, periodSeconds: 10 };
    });
    expect(entries.map(({ patch }) => patch)).toEqual([
      { spec: { clusterIP: "None" } },
      managerPatch({ livenessProbe: probe }).patch,
    ]);
  });

  test("removes an object, refuses to add one, and finds nothing in equal files", async () => {
    expect(await make((objects) => objects.slice(0, 3))).toEqual([{ target, patch: { $patch: "delete" } }]);
    expect(await make((objects) => [...objects, configMap("new", {})])).toContain("put it in additionalManifests");
    expect(await make(() => undefined)).toEqual([]);
  });
});
