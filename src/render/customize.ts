import type { DeploymentSettings, ManagerSettings, ProviderSpec } from "../api/provider.js";
import { within } from "../util/errors.js";
import { own } from "../manifest/json.js";
import { displayName, nameOf } from "../manifest/object.js";
import { formatPath } from "../manifest/path.js";
import { didYouMean } from "../util/suggest.js";
import type { History } from "../patch/history.js";
import { applyDeploymentSettings } from "./deployment.js";
import { applyManagerSettings } from "./manager.js";

const additionalField = (name: string): string => formatPath(["spec", "additionalDeployments", name]);

function dashlessFlags(field: string, deployment?: DeploymentSettings, manager?: ManagerSettings): string[] {
  const maps = [
    ...(deployment?.containers ?? []).map(({ args }, index) => [`deployment.containers[${index}].args`, args] as const),
    ["manager.additionalArgs", manager?.additionalArgs] as const,
  ];
  return maps.flatMap(([place, args]) =>
    Object.keys(args ?? {})
      .filter((key) => !key.startsWith("-"))
      .map(
        (key) => `${field}.${place}: ${JSON.stringify(key)} is passed as it is, and so as no flag; write "--${key}"`,
      ),
  );
}

/** Applies `deployment`, `manager` and `additionalDeployments`. Returns warnings about settings that miss their aim. */
export function customizeDeployments(histories: readonly History[], spec: ProviderSpec): string[] {
  const deployments = histories.filter(({ current }) => current.kind === "Deployment");
  const names = deployments.map(({ current }) => nameOf(current));
  const isMain = (name: string): boolean =>
    names.length === 1 || (name.startsWith("ca") && name.endsWith("-controller-manager"));
  const warnings = new Set<string>();

  for (const history of deployments) {
    const name = nameOf(history.current);
    const field = isMain(name) ? "spec" : additionalField(name);
    const { deployment, manager } = (isMain(name) ? spec : own(spec.additionalDeployments, name)) ?? {};
    const revise = (title: string, change: () => History["current"]): unknown =>
      history.revise({ title }, within(`${title}: ${displayName(history.current)}`, change));
    for (const warning of dashlessFlags(field, deployment, manager)) warnings.add(warning);
    if (deployment) revise(`${field}.deployment`, () => applyDeploymentSettings(history.current, deployment));
    if (manager) {
      revise(`${field}.manager`, () =>
        applyManagerSettings(history.current, manager, (text) => warnings.add(`${field}.manager.${text}`)),
      );
    }
  }

  const why =
    names.length === 0
      ? "the release has none"
      : `of ${names.join(", ")}, none is named ca*-controller-manager; use additionalDeployments`;
  for (const field of ["deployment", "manager"] as const) {
    if (spec[field] && !names.some(isMain)) warnings.add(`spec.${field} reaches no Deployment: ${why}`);
  }
  for (const name of Object.keys(spec.additionalDeployments ?? {})) {
    const field = additionalField(name);
    if (!names.includes(name))
      warnings.add(`${field} reaches no Deployment: none has that name${didYouMean(name, names)}`);
    else if (isMain(name))
      warnings.add(`${field} has no effect: spec.deployment and spec.manager configure that Deployment`);
  }
  return [...warnings];
}
