import type { InitFlags } from "../init/flags.js";

export interface MigrateFlags extends InitFlags {
  out?: string;
  acceptChanges?: boolean;
  /** False with `--no-operator`. */
  operator: boolean;
}
