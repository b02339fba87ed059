import type { ControllerOptions } from "../controller/controller.js";
import type { MapPatchType } from "../patch/entries.js";

export interface Endpoint {
  host: string | undefined;
  port: number;
}

/** The flags of `run`. Durations are in milliseconds. */
export interface OperatorOptions extends ControllerOptions {
  defaultPatchType: MapPatchType;
  kubeconfig?: string;
  context?: string;
  requestTimeout: number;
  leaderElect: boolean;
  leaderElectNamespace?: string;
  leaderElectLeaseDuration: number;
  leaderElectRenewDeadline: number;
  leaderElectRetryPeriod: number;
  /** False turns a server off. */
  healthAddr: Endpoint | false;
  diagnosticsAddress: Endpoint | false;
  insecureDiagnostics: boolean;
  webhookHost?: string;
  webhookPort: number;
  webhookCertDir: string;
  tlsMinVersion: "TLSv1.2" | "TLSv1.3";
  v: number;
}
