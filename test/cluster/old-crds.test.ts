import { execFileSync } from "node:child_process";
import { condition, eventually, objectWrites, sampleProvider, useCluster } from "../support/cluster.js";
import { describeWith } from "../support/needs.js";
import { RELEASED_COMMITS } from "../support/released.js";
import { AT_V1, AT_V2, publishTwoReleases, ROLLING, stateOf } from "../support/rollout.js";

for (const commit of RELEASED_COMMITS) {
  describeWith("history")(`with the CRDs of ${commit}`, () => {
    const bed = useCluster({ operator: false });
    const git = (...args) => execFileSync("git", args, { encoding: "utf8" });
    const warningsOf = async (name) => (await bed.read(sampleProvider(name))).status.warnings ?? [];

    test("the operator installs, upgrades and deletes, and says what it cannot do", async () => {
      const files = git("ls-tree", "--name-only", commit, "crds/").match(/\S+providers\S*\.yaml/g);
      await bed.kubectl(
        "apply --server-side -f -",
        files.map((file) => git("show", `${commit}:${file}`)).join("\n---\n"),
      );
      await bed.startOperator();
      await bed.operator.logged("the installed CRD of CoreProvider is older than this operator");
      await bed.install("cluster-api");
      await publishTwoReleases(bed, "old");
      await bed.change("old", {});
      expect(await stateOf(bed, "old")).toEqual(AT_V1);
      expect(await warningsOf("old")).toEqual([
        expect.stringMatching(/spec.rollout.* cannot be set.* cannot be stored/),
      ]);

      bed.cluster.stuck.add("old");
      await bed.change("old", { version: "v1.1.0" }, "Progressing");
      expect(await stateOf(bed, "old")).toEqual(ROLLING);
      await bed.operator.stop();
      await bed.cluster.rollOut(await bed.get("Deployment", "old"));
      await bed.startOperator();
      await bed.until(sampleProvider("old"));
      expect(await stateOf(bed, "old")).toEqual(AT_V2);

      const writes = await bed.writesDuring(async () => {
        await bed.operator.stop();
        await bed.startOperator();
        await bed.cluster.installCrds("crds");
        await eventually(async () => (await warningsOf("old")).length === 0);
      });
      expect(objectWrites(writes)).toEqual([]);
      expect(condition(await bed.read(sampleProvider("old")), "Ready").status).toBe("True");
      await bed.remove(sampleProvider("old"));
      expect(await bed.get("ClusterRole", "old")).toBeUndefined();
    });
  });
}
