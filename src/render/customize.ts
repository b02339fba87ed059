import type { DeploymentSettings, ManagerSettings, ProviderSpec } from "../api/provider.js";
import { within } from "../util/errors.js";
import { own } from "../manifest/json.js";
import { displayName, nameOf, type KubeObject } from "../manifest/object.js";
import type { IndexPath } from "../manifest/path.js";
import { didYouMean } from "../util/suggest.js";
import { inStep } from "../patch/blame.js";
import { distinct, warning, type Diagnostic } from "../patch/diagnostic.js";
import type { History } from "../patch/history.js";
import { settingOrigin } from "../patch/origin.js";
import { applyDeploymentSettings } from "./deployment.js";
import { applyManagerSettings, gatesThatUpstreamTurnsOff, inertManagerFields } from "./manager.js";
import { spend } from "../util/work.js";

/** The settings that reach one Deployment, and where in the Provider they are written. */
interface Settings {
  path: IndexPath;
  deployment?: DeploymentSettings;
  manager?: ManagerSettings;
}

/** Whether `spec.deployment` and `spec.manager` reach this Deployment, of those with these names. */
function isMain(name: string, names: readonly string[]): boolean {
  spend(1);
  return names.length === 1 || (name.startsWith("ca") && name.endsWith("-controller-manager"));
}

function settingsOfDeployments(histories: readonly History[], spec: ProviderSpec): Map<History, Settings> {
  const deployments = histories.filter(({ current }) => current.kind === "Deployment");
  const names = deployments.map(({ current }) => nameOf(current));
  return new Map(
    deployments.map((history): [History, Settings] => {
      const name = nameOf(history.current);
      if (isMain(name, names)) return [history, { path: ["spec"], deployment: spec.deployment, manager: spec.manager }];
      return [history, { path: ["spec", "additionalDeployments", name], ...own(spec.additionalDeployments, name) }];
    }),
  );
}

/** Applies `deployment`, `manager` and `additionalDeployments`. Returns warnings about settings that miss their aim. */
export function customizeDeployments(histories: readonly History[], spec: ProviderSpec): Diagnostic[] {
  const settings = settingsOfDeployments(histories, spec);
  const warnings = [...settings].flatMap(([history, one]) => [...dashlessFlags(one), ...customize(history, one)]);
  const names = [...settings.keys()].map(({ current }) => nameOf(current));
  return distinct([...warnings, ...unreachedSettings(spec, names)]);
}

function customize(history: History, { path, deployment, manager }: Settings): Diagnostic[] {
  function revise(field: string, change: (object: KubeObject) => KubeObject): void {
    const origin = settingOrigin([...path, field]);
    const { current } = history;
    const changed = inStep(origin, () => within(displayName(current), () => change(current)));
    history.revise(origin, changed);
  }
  if (deployment) revise("deployment", (object) => applyDeploymentSettings(object, deployment));
  if (!manager) return [];
  const notes = gatesThatUpstreamTurnsOff(history.current, manager).map((gate): Diagnostic => {
    const detail = `differs from upstream: it leaves the gate ${gate} on, which upstream turns off because its value is not spelt "true"; add "${gate}: false" to keep upstream's result, or "${gate}: true" if it is meant to be on`;
    return {
      ...warning("differs-from-upstream", settingOrigin([...path, "manager", "featureGates"]), detail),
      severity: "note",
    };
  });
  revise("manager", (object) => applyManagerSettings(object, manager));
  const warnings = inertManagerFields(history.current, manager).map(({ key, detail }) =>
    warning("setting", settingOrigin([...path, "manager", ...key]), detail),
  );
  return [...warnings, ...notes];
}

function dashlessFlags({ path, deployment, manager }: Settings): Diagnostic[] {
  const maps = [
    ...(deployment?.containers ?? []).map(({ args }, i) => ({ key: ["deployment", "containers", i, "args"], args })),
    { key: ["manager", "additionalArgs"], args: manager?.additionalArgs },
  ];
  return maps.flatMap(({ key, args = {} }) =>
    Object.keys(args)
      .filter((name) => !name.startsWith("-"))
      .map((name) => {
        const detail = `passes ${JSON.stringify(name)} without dashes, so the container sees no flag; write "--${name}"`;
        return warning("setting", settingOrigin([...path, ...key]), detail, { key: [name] });
      }),
  );
}

function unreachedSettings(spec: ProviderSpec, names: readonly string[]): Diagnostic[] {
  const warnings: Diagnostic[] = [];
  const warn = (key: IndexPath, detail: string): void =>
    void warnings.push(warning("setting", settingOrigin(["spec", ...key]), detail));
  const why =
    names.length === 0
      ? "the release has none"
      : `of ${names.join(", ")}, none is named ca*-controller-manager; use additionalDeployments`;
  for (const field of ["deployment", "manager"] as const) {
    if (spec[field] && !names.some((name) => isMain(name, names))) warn([field], `reaches no Deployment: ${why}`);
  }
  for (const name of Object.keys(spec.additionalDeployments ?? {})) {
    const key = ["additionalDeployments", name];
    if (!names.includes(name)) warn(key, `reaches no Deployment: none has that name${didYouMean(name, names)}`);
    else if (isMain(name, names))
      warn(key, "has no effect: spec.deployment and spec.manager configure that Deployment");
  }
  return warnings;
}
