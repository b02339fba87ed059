import type { ProviderKind } from "../../api/kinds.js";
import type { ProviderFlags } from "../flags/common.js";

/** clusterctl's flag for each kind, as commander names it. */
export const FLAG_OF_KIND = {
  CoreProvider: "core",
  BootstrapProvider: "bootstrap",
  ControlPlaneProvider: "controlPlane",
  InfrastructureProvider: "infrastructure",
  IPAMProvider: "ipam",
  RuntimeExtensionProvider: "runtimeExtension",
  AddonProvider: "addon",
} as const satisfies Record<ProviderKind, string>;

export interface InitFlags extends ProviderFlags, Partial<Record<(typeof FLAG_OF_KIND)[ProviderKind], string[]>> {
  targetNamespace?: string;
  image?: string;
  certManagerVersion?: string;
  dryRun?: boolean;
  /** In milliseconds. */
  timeout: number;
}
