import { markerOf, sampleImage } from "../../scripts/testbed/pods/release.js";
import {
  bed,
  crashOrder,
  describeWithPods,
  expectBackAtOld,
  expectCommitted,
  expectNoFailedWrite,
  expectWritable,
  FAULTS,
  install,
  MINUTES,
  missingImage,
  NEW,
  OLD,
  onlyPodsOf,
  podPatch,
  podsOf,
  resourceOf,
  revert,
  soon,
  upgradeWithoutCommit,
  whileWriting,
} from "./bed.js";

const SHORT_WINDOW = { stabilizationWindow: "3s" };
const QUICK_ROLLBACK = { onFailure: "Rollback", timeout: "15s" };

const alone = (name, body) => test(name, body, 10 * MINUTES);

/** At most five scenarios that run side by side. Each calls `meet` before its upgrade, so that all begin together. */
const arrivals = [];
function together(name, body) {
  let arrive;
  arrivals.push(new Promise((resolve) => (arrive = resolve)));
  const meet = () => {
    arrive();
    return Promise.all(arrivals);
  };
  test.concurrent(name, () => body(meet), 10 * MINUTES);
}

/** Runs `action` once the rollout is held. `kubectl get`, garbage collection and namespace deletion must work then. */
async function expectUsableWhileHeld(provider, hold) {
  const { api, cluster } = bed;
  const space = { apiVersion: "v1", kind: "Namespace", metadata: { name: `${provider.name}-tenant` } };
  const owner = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "owner", namespace: provider.name } };
  const dependent = provider.object("Widget", "dependent");
  await api.apply(space);
  await api.apply({ ...provider.object("Widget", "tenant", space.metadata.name), spec: { size: 1 } });
  const { uid } = (await api.apply(owner)).metadata;
  const ownerReferences = [{ apiVersion: "v1", kind: "ConfigMap", name: "owner", uid }];
  await api.apply({ ...dependent, metadata: { ...dependent.metadata, ownerReferences }, spec: { size: 1 } });

  await expectNoFailedWrite(provider, async () => {
    await hold();
    const get = () => cluster.kubectl(["get", resourceOf(provider), "--namespace", provider.name]);
    await soon(get);
    await Promise.all([api.delete(space), api.delete(owner)]);
    for (const object of [space, dependent]) await soon(async () => expect(await api.get(object)).toBeUndefined());
    expect(await get()).toContain("first");
  });
}

/** Deleting the pod spares the wait for the kubelet's back-off. */
async function mendCrash(provider) {
  await bed.api.delete(crashOrder(provider));
  const crashing = (await podsOf(provider)).find(({ status }) => !status.containerStatuses[0].ready);
  await bed.api.delete({ ...crashing, apiVersion: "v1", kind: "Pod" });
}

/** The API server erases an object's managers if a pod dies during a write, and only those seen on the way back return. */
async function writeOnTheWayBack(provider, action) {
  await soon(async () => (await provider.read()).status.installedVersion === OLD);
  await whileWriting(provider, action);
}

describeWithPods("rollouts with real Pods", () => {
  async function expectHeldUntilMended(fault, mend, meet) {
    const provider = await install(`${fault}-held`);
    await expectUsableWhileHeld(provider, async () => {
      await meet?.();
      await FAULTS[fault].upgrade(provider, { ...SHORT_WINDOW, timeout: "10s" });
      await provider.until("Stalled", "True", FAULTS[fault].cause);
    });
    await mend(provider);
    await whileWriting(provider, () => provider.committed(NEW));
    await expectCommitted(provider);
  }

  async function expectRevertible(fault, meet) {
    const provider = await install(`${fault}-revert`);
    await expectNoFailedWrite(provider, async () => {
      await meet?.();
      await FAULTS[fault].upgrade(provider);
      await provider.until("Ready", "False", FAULTS[fault].cause);
      const { conditions } = (await provider.read()).status;
      expect(conditions).not.toContainEqual(expect.objectContaining({ type: "ProviderUpgraded", status: "True" }));
      await revert(provider);
      await expectBackAtOld(provider);
    });
  }

  describe("the members of one upgrade, each with a fate of its own", () => {
    together("the cluster stays usable while a crashing pod holds the rollout, which goes on once mended", (meet) =>
      expectHeldUntilMended("crash", mendCrash, meet),
    );

    for (const [habit, afterSeconds] of [
      ["stays-down", 0],
      ["flaps", 5],
    ]) {
      together(`a revert mends a pod that displaced the old one, crashed, and ${habit}`, async (meet) => {
        const provider = await install(`${habit}-revert`);
        await meet();
        await upgradeWithoutCommit(provider, { onFailure: "Hold" });
        await bed.api.apply(crashOrder(provider, afterSeconds));
        await provider.until("Ready", "False", FAULTS.crash.cause);
        await provider.change({ version: OLD, rollout: { onFailure: "Hold" } });
        await writeOnTheWayBack(provider, () => provider.until("Ready"));
        await expectBackAtOld(provider);
      });
    }

    together("Ready names the cause of a crash, and a revert costs no write", (meet) =>
      expectRevertible("crash", meet),
    );

    together("a revert undoes a healthy upgrade until the commit", async (meet) => {
      const provider = await install("second-thoughts");
      await meet();
      await whileWriting(provider, async () => {
        await upgradeWithoutCommit(provider);
        await revert(provider);
      });
      await expectBackAtOld(provider);
    });
  });

  // A rollback takes the other members with it, and in company an image is pulled on trial, so these run one at a time.
  describe("a provider that is upgraded alone", () => {
    alone("the cluster stays usable while a missing image holds the rollout, which goes on once mended", () =>
      expectHeldUntilMended("pull", (provider) => bed.cluster.tag(sampleImage(NEW), missingImage(provider))),
    );

    alone("Ready says why a pod cannot be scheduled, and a revert costs no write", () =>
      expectRevertible("unschedulable"),
    );

    alone("by default, a pod that displaced the old one and then flaps is rolled back", async () => {
      const provider = await install("flaps-rollback");
      await upgradeWithoutCommit(provider);
      await bed.api.apply(crashOrder(provider, 5));
      await writeOnTheWayBack(provider, async () => {
        await provider.until("Stalled", "True", FAULTS.crash.cause);
        await onlyPodsOf(provider, OLD);
      });
      await expectBackAtOld(provider);
      await revert(provider);
    });

    alone(
      "Rollback from a pod that never starts costs no write, and leaves the Provider stalled with the cause",
      async () => {
        const provider = await install("crash-rollback");
        await expectNoFailedWrite(provider, async () => {
          await FAULTS.crash.upgrade(provider, QUICK_ROLLBACK);
          await provider.until("Stalled", "True", FAULTS.crash.cause);
          await expectBackAtOld(provider);
        });
        await provider.until("Stalled", "True", FAULTS.crash.cause);
        await revert(provider);
      },
    );

    alone("of two Deployments one fails: both kinds work, a revert mends it, and a good upgrade follows", async () => {
      const provider = await install("two-deployments", ["Widget", "Gadget"]);
      async function failAndRevert() {
        await FAULTS.pull.upgrade(provider, undefined, "gadgets");
        await provider.until("Ready", "False", FAULTS.pull.cause);
        await provider.reconciledBy(NEW, ["Widget"]);
        await soon(async () => expect(await podsOf(provider)).toHaveLength(3));
        for (const kind of provider.kinds) {
          await soon(() => expectWritable(provider, kind));
          await soon(() => bed.cluster.kubectl(["get", resourceOf(provider, kind), "--all-namespaces"]));
        }
        await revert(provider);
      }
      await expectNoFailedWrite(provider, () => whileWriting(provider, failAndRevert), "Gadget");
      await expectBackAtOld(provider);

      await provider.change({ version: NEW, rollout: SHORT_WINDOW });
      await whileWriting(provider, () => provider.committed(NEW));
      await expectCommitted(provider);
    });
  });

  // These change what every provider depends on, so they run one at a time.
  describe("the whole cluster", () => {
    const upgradeAll = (fleet, rollout) => Promise.all(fleet.map((one) => one.change({ version: NEW, rollout })));
    let fleet;

    alone("an image that is missing for one member changes no provider, and no write fails", async () => {
      fleet = [bed.core, ...(await Promise.all(["fleet-a", "fleet-b"].map((name) => install(name))))];
      const generations = () =>
        bed.cluster.kubectl(["get", "deployments,crds", "-A", "-o=jsonpath={..metadata.generation}"]);
      const before = await generations();
      await expectNoFailedWrite(bed.core, async () => {
        await Promise.all([upgradeAll(fleet.slice(0, 2)), FAULTS.pull.upgrade(fleet[2])]);
        await fleet[2].until("Stalled", "True", FAULTS.pull.cause);
        await bed.core.until("Reconciling", "True", /fleet-b.*ImagePullFailed/);
        await Promise.all(fleet.map(revert));
      });
      expect(await generations()).toBe(before);
      for (const provider of fleet) await onlyPodsOf(provider, OLD);
    });

    alone("the core crashes inside its window, after the others are Ready: all return with nobody there", async () => {
      await upgradeAll(fleet);
      for (const provider of fleet) await provider.until("Ready").then(() => provider.reconciledBy(NEW));
      await bed.api.apply(crashOrder(bed.core));
      await bed.core.until("Stalled", "True", FAULTS.crash.cause);
      for (const provider of fleet) await expectBackAtOld(provider);
    });

    alone("once the core is mended and tried again, all are upgraded and committed", async () => {
      await bed.api.delete(crashOrder(bed.core));
      await upgradeAll(fleet, SHORT_WINDOW);
      for (const provider of fleet) await expectCommitted(provider);
    });

    alone(
      "a policy that crashes managers reaches one provider, also across a restart, and its revert mends it",
      async () => {
        const { api, cluster } = bed;
        const policy = (...patches) => ({
          apiVersion: "operator.cluster.x-k8s.io/v1alpha2",
          kind: "ProviderPolicy",
          metadata: { name: "company" },
          spec: { rollout: { timeout: "10s" }, patches },
        });
        const until = (status) => soon(async () => expect((await api.get(policy())).status).toMatchObject(status));
        const replicaSets = async () =>
          (await cluster.kubectl(["get", "replicasets", "-A", "-o=name"])).trim().split("\n");
        await api.apply(policy());
        await until({ conditions: [{ type: "Ready", status: "True" }] });
        const before = await replicaSets();
        expect(before.length).toBeGreaterThan(5);

        await api.apply(policy(podPatch({ containers: [{ name: "manager", command: ["/no-such-program"] }] })));
        await until({ heldUpBy: "InfrastructureProvider crash-held/crash-held" });
        await cluster.kubectl(["delete", "pods", "--all", "--namespace=capi-operator-system"]);
        // That a repair is made shows that the next operator is at work.
        const marker = markerOf(fleet[1].name, NEW);
        await api.delete(marker);
        await soon(async () => expect(await api.get(marker)).toBeDefined());
        expect((await replicaSets()).filter((name) => !before.includes(name))).toHaveLength(1);

        await api.apply(policy());
        await until({ observedGeneration: 3, conditions: [{ type: "Ready", status: "True" }] });
        await onlyPodsOf({ name: "crash-held", kinds: ["Widget"] }, NEW);
      },
    );
  });
});
