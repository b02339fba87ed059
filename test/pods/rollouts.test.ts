import { sampleImage } from "../../scripts/testbed/pods/release.js";
import {
  bed,
  CRASH_MESSAGE,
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
  podsOf,
  resourceOf,
  revert,
  soon,
  upgradeWithoutCommit,
  whileWriting,
} from "./bed.js";

const SHORT_WINDOW = { stabilizationWindow: "3s" };
const QUICK_ROLLBACK = { onFailure: "Rollback", timeout: "15s" };

const scenario = (name, body) => test.concurrent(name, body, 10 * MINUTES);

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

describeWithPods("rollouts with real Pods", () => {
  describe("each provider for itself", () => {
    const HOLDS = [
      ["pull", (provider) => bed.cluster.tag(sampleImage(NEW), missingImage(provider))],
      ["crash", mendCrash],
    ];
    for (const [fault, mend] of HOLDS) {
      scenario(`${fault}: the cluster stays usable while the rollout is held, which goes on once mended`, async () => {
        const provider = await install(`${fault}-held`);
        await expectUsableWhileHeld(provider, async () => {
          await FAULTS[fault].upgrade(provider, { ...SHORT_WINDOW, timeout: "10s" });
          await provider.until("Stalled", "True", FAULTS[fault].cause);
        });
        await mend(provider);
        await whileWriting(provider, () => provider.committed(NEW));
        await expectCommitted(provider);
      });
    }

    for (const [habit, afterSeconds] of [
      ["stays-down", 0],
      ["flaps", 5],
    ]) {
      async function crashLate(provider, rollout) {
        await upgradeWithoutCommit(provider, rollout);
        await bed.api.apply(crashOrder(provider, afterSeconds));
      }

      scenario(`a revert mends a pod that displaced the old one, crashed, and ${habit}`, async () => {
        const provider = await install(`${habit}-revert`);
        await whileWriting(provider, async () => {
          await crashLate(provider, { onFailure: "Hold" });
          await provider.until("Ready", "False", FAULTS.crash.cause);
          await revert(provider);
        });
        await expectBackAtOld(provider);
      });

      scenario(`a rollback mends a pod that displaced the old one, crashed, and ${habit}`, async () => {
        const provider = await install(`${habit}-rollback`);
        await whileWriting(provider, async () => {
          // The timeout must not end the first, good part of the rollout on a busy machine.
          await crashLate(provider, { timeout: "60s" });
          await provider.until("Stalled", "True", FAULTS.crash.cause);
          await onlyPodsOf(provider, OLD);
        });
        await expectBackAtOld(provider);
      });
    }

    for (const fault of ["pull", "crash"]) {
      const { upgrade, cause } = FAULTS[fault];

      scenario(`${fault}: Ready names the cause, and a revert costs no write`, async () => {
        const provider = await install(`${fault}-revert`);
        await expectNoFailedWrite(provider, async () => {
          await upgrade(provider);
          await provider.until("Ready", "False", cause);
          const { conditions } = (await provider.read()).status;
          expect(conditions).not.toContainEqual(expect.objectContaining({ type: "ProviderUpgraded", status: "True" }));
          await revert(provider);
          await expectBackAtOld(provider);
        });
      });

      scenario(`${fault}: Rollback costs no write, and leaves the Provider stalled with the cause`, async () => {
        const provider = await install(`${fault}-rollback`);
        await expectNoFailedWrite(provider, async () => {
          await upgrade(provider, QUICK_ROLLBACK);
          await provider.until("Stalled", "True", cause);
          await expectBackAtOld(provider);
        });
        await provider.until("Stalled", "True", cause);
      });
    }

    scenario("Ready says why a pod cannot be scheduled, and a revert costs no write", async () => {
      const provider = await install("unschedulable");
      await expectNoFailedWrite(provider, async () => {
        await FAULTS.unschedulable.upgrade(provider);
        await provider.until("Ready", "False", FAULTS.unschedulable.cause);
        await revert(provider);
        await expectBackAtOld(provider);
      });
    });

    scenario("a revert undoes a healthy upgrade until the commit", async () => {
      const provider = await install("second-thoughts");
      await whileWriting(provider, async () => {
        await upgradeWithoutCommit(provider);
        await revert(provider);
      });
      await expectBackAtOld(provider);
    });

    scenario(
      "of two Deployments one fails: both kinds work, a revert mends it, and a good upgrade follows",
      async () => {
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
      },
    );
  });

  // These change what every provider depends on, so they run one at a time.
  describe("the whole cluster", () => {
    const alone = (name, body) => test(name, body, 10 * MINUTES);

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
  });
});
