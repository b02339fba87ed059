import { didYouMean } from "../../../util/suggest.js";
import { asList, asMap, asText, isMap, mapsIn, type JsonMap } from "../../json.js";
import { getAt } from "../../path.js";
import { find, inside, problemAt, type Found, type Rule } from "../rule.js";

// Rules of a pod's spec that tie one part of it to another.

const inContainers = (pod: JsonMap, field: string): Found[] => [
  ...find(pod, `containers.*.${field}`),
  ...find(pod, `initContainers.*.${field}`),
];

/** Each `field` of a container names an element of the pod's `list`. */
export function refersTo(field: string, list: string): Rule {
  return (pod) => {
    const names = mapsIn(pod[list]).map(({ name }) => asText(name));
    return inContainers(pod, field).flatMap(({ path, value }) => {
      const isDangling = typeof value === "string" && !names.includes(value);
      return problemAt(path, isDangling && `the pod's ${list} have none of this name${didYouMean(value, names)}`);
    });
  };
}

/** A rule of the workload's spec and not of the pod's, because the claims of a StatefulSet count as volumes. */
export const mountsHaveVolumes: Rule = (spec) => {
  const claims = mapsIn(spec.volumeClaimTemplates).map(({ metadata }) => asMap(metadata));
  return inside("template.spec", (pod) => {
    const withClaims = { ...pod, volumes: [...asList(pod.volumes), ...claims] };
    return ["volumeMounts", "volumeDevices"].flatMap((field) => refersTo(`${field}.*.name`, "volumes")(withClaims));
  })(spec);
};

export const devicesAreClaims: Rule = (pod) =>
  inContainers(pod, "volumeDevices.*.name").flatMap(({ path, value }) => {
    const volume = mapsIn(pod.volumes).find(({ name }) => name === value);
    const isOther = volume && !volume.persistentVolumeClaim && !volume.ephemeral;
    return problemAt(path, isOther && "only a persistentVolumeClaim or ephemeral volume can be a device");
  });

export const initNamesDiffer: Rule = (pod) =>
  find(pod, "initContainers.*.name").flatMap(({ path, value }) =>
    problemAt(path, mapsIn(pod.containers).some(({ name }) => name === value) && "a container has the same name"),
  );

export const hostPortsDiffer: Rule = (pod) => {
  const taken = new Set<string>();
  return find(pod, "containers.*.ports.*").flatMap(({ path, value: port }) => {
    if (!isMap(port) || !port.hostPort) return [];
    const address = JSON.stringify([String(Number(port.hostPort)), port.protocol || "TCP", port.hostIP || ""]);
    const isTaken = taken.has(address);
    taken.add(address);
    return problemAt([...path, "hostPort"], isTaken && "another port has the same hostPort");
  });
};

export const hostPortsMatch: Rule = (pod) =>
  find(pod, "containers.*.ports.*").flatMap(({ path, value: port }) => {
    const differs = isMap(port) && !!port.hostPort && port.hostPort !== port.containerPort;
    return problemAt([...path, "hostPort"], differs && "must equal containerPort when hostNetwork is true");
  });

export const sleepsFitGracePeriod: Rule = (pod) =>
  inContainers(pod, "lifecycle.*.sleep.seconds").flatMap(({ path, value }) => {
    const isTooLong = Number(value) > Math.max(0, Number(pod.terminationGracePeriodSeconds ?? 30));
    return problemAt(path, isTooLong && "must not be above the pod's terminationGracePeriodSeconds");
  });

export const unmaskedNeedsUserNamespace: Rule = (pod) =>
  inContainers(pod, "securityContext.procMount").flatMap(({ path, value }) =>
    problemAt(path, value === "Unmasked" && pod.hostUsers !== false && "Unmasked needs hostUsers: false"),
  );

export const hostProcessNeedsHostNetwork: Rule = (pod) => {
  const field = "securityContext.windowsOptions.hostProcess";
  return [...find(pod, field), ...inContainers(pod, field)].flatMap(({ path, value }) =>
    problemAt(path, value === true && !pod.hostNetwork && "needs hostNetwork: true"),
  );
};

const LINUX_ONLY = [
  ...["appArmorProfile", "seLinuxOptions", "seccompProfile", "runAsUser", "runAsGroup", "fsGroup", "sysctls"],
  ...["fsGroupChangePolicy", "supplementalGroups", "supplementalGroupsPolicy", "seLinuxChangePolicy", "capabilities"],
  ...["readOnlyRootFilesystem", "privileged", "allowPrivilegeEscalation", "procMount"],
];

export const securityFitsOs: Rule = (pod) => {
  const os = getAt(pod, ["os", "name"]);
  if (os !== "linux" && os !== "windows") return [];
  const fields = (os === "linux" ? ["windowsOptions"] : LINUX_ONLY).map((field) => `securityContext.${field}`);
  return fields
    .flatMap((field) => [...find(pod, field), ...inContainers(pod, field)])
    .filter(({ value }) => (Array.isArray(value) ? asList(value).length > 0 : value !== undefined))
    .map(({ path }) => ({ path, message: `cannot be set when os.name is ${os}` }));
};
