// What the metrics say of each Provider. The alert rules and the dashboard in config/chart/monitoring read these.
import { conditionOf, providerKey, type Provider } from "../api/provider.js";
import type { ProviderView } from "../controller/observability.js";
import { isReady } from "../engine/status/conditions.js";
import { patchWarningsOf } from "../engine/status/patch-status.js";
import { skippedVersionOf } from "../engine/upgrade/ranges.js";

export interface ProviderGauge {
  name: string;
  help: string;
  /** One more label. A gauge that has it is 1, and what it reads is the label's value. */
  label?: string;
  /** Undefined leaves the Provider without a sample. */
  read: (provider: Provider) => string | number | boolean | undefined;
}

export function providerGauges(view: ProviderView): ProviderGauge[] {
  const upgradeOf = (provider: Provider): ReturnType<ProviderView["upgrade"]> => {
    const upgrade = view.upgrade();
    return upgrade?.members.some((one) => providerKey(one.provider) === providerKey(provider)) ? upgrade : undefined;
  };
  return [
    { name: "ready", help: "Whether the Provider is Ready at its current spec.", read: isReady },
    {
      name: "patch_warnings",
      help: "Warnings in the Provider's patch report.",
      read: ({ status }) => patchWarningsOf(status).length,
    },
    {
      name: "drifted",
      help: "Whether the Provider has drift that was left in place.",
      read: (provider) => conditionOf(provider, "Drifted") !== undefined,
    },
    {
      name: "version_info",
      help: "The version that is installed.",
      label: "version",
      read: ({ status }) => status?.installedVersion,
    },
    {
      name: "newest_version_info",
      help: "The newest version that is one legal step away, if there is one.",
      label: "version",
      read: view.newestVersion,
    },
    { name: "phase", help: "The state of the rollout.", label: "phase", read: ({ status }) => status?.phase },
    {
      name: "stalled",
      help: "Present while the Provider is Stalled.",
      label: "reason",
      read: (provider) => conditionOf(provider, "Stalled")?.reason,
    },
    {
      name: "rolled_back",
      help: "Present while the Provider's own failure at this version is rolled back.",
      label: "version",
      read: (provider) => {
        const { generation, version } = provider.status?.rollout?.rolledBack ?? {};
        return generation === undefined ? skippedVersionOf(provider) : version;
      },
    },
    {
      name: "upgrade_member",
      help: "Present while the Provider is a member of an upgrade.",
      label: "stage",
      read: (provider) => upgradeOf(provider)?.stage,
    },
    {
      name: "commit_remaining_seconds",
      help: "The time until the upgrade is committed, once every member is stabilizing.",
      read: (provider) => {
        const commitAt = upgradeOf(provider)?.commitAt;
        return commitAt === undefined ? undefined : Math.max(0, commitAt - Date.now()) / 1000;
      },
    },
  ];
}
