import type { ProviderFlags } from "../flags/common.js";

export interface DiffFlags extends ProviderFlags {
  against?: string[];
  toVersion?: string[];
  prune?: boolean;
  full?: boolean;
  output: "text" | "markdown" | "json";
}
