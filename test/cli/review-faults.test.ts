import { describeWith, shared, testInput } from "../support/needs.js";
import { run } from "./in-process.js";

// read-only-diff needs a cluster, and is in test/cluster/summary.test.ts.
describeWith("shared")("reviews of real releases", () => {
  const inFolder = (folder, args) =>
    run([...args.split(" "), "--releases", shared("releases")], { cwd: testInput("review", folder) });

  test("crd-storage-change", async () => {
    const { code, stdout } = await inFolder("crd-storage-change", "diff -f p.yaml --to-version v1.16.1");
    expect(code).toBe(1);
    expect(stdout).toMatch(/the storage version moves from v1beta1 to v1beta2 in .*vsphereclusters\./);
    expect(stdout).toMatch(/v1alpha3, v1alpha4 are removed in .*vsphereclusters\./);
    expect(stdout).toMatch(/Revert: +undoes this only until the new pods have been ready for 3m/);
  });

  test("downgrade-pr", async () => {
    const { code, stderr } = await inFolder("downgrade-pr", "diff -f new.yaml --against old.yaml");
    expect([code, stderr]).toEqual([
      1,
      expect.stringMatching(/^note: .*v1.13.5 to v1.12.0 is a downgrade.*committed.*\n$/),
    ]);
  });

  test("duplicate-provider", async () => {
    const { code, stdout } = await inFolder("duplicate-provider", "lint --strict -f p.yaml");
    expect([code, stdout]).toEqual([1, expect.stringMatching(/^p.yaml:9: error: .*one\/helm.*MoreThanOneExists.*\n$/)]);
  });

  test("kustomization-in-folder", async () => {
    expect(await inFolder("kustomization-in-folder", "lint -f .")).toMatchObject({ code: 0, stdout: "" });
  });

  test("secret-absent", async () => {
    const { code, stdout } = await inFolder("secret-absent", "lint -f p.yaml --no-secrets");
    expect([code, stdout]).toEqual([1, expect.stringMatching(/^p.yaml:7: error: .*spec.replica: unknown field/m)]);
  });

  test("sops", async () => {
    const linted = await inFolder("sops", "lint --strict -f p.yaml");
    expect([linted.code, linted.stdout]).toEqual([0, expect.stringMatching(/^p.yaml:6: note: .*SOPS-encrypted/)]);
    const { stdout } = await inFolder("sops", "render -f p.yaml");
    expect([stdout.includes("ENC["), stdout.includes("--v=placeholder-capa-loglevel")]).toEqual([false, true]);
  });

  test("to-version-many", async () => {
    const linted = await inFolder("to-version-many", "lint -f p.yaml --to-version cluster-api=v1.14.0");
    expect(linted).toEqual({ code: 0, stdout: "", stderr: "2 Providers checked: 0 errors, 0 warnings\n" });
  });
});

test("mirror-misses-images", async () => {
  const cwd = testInput("review", "mirror-misses-images");
  const { code, stdout } = await run("lint --strict -f input.yaml --clusterctl-config clusterctl.yaml", { cwd });
  expect(code).toBe(1);
  for (const image of ["someone/gadget", "example.com/team/setup"]) expect(stdout).toContain(image);
});
