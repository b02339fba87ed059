import type { Provider } from "../../api/provider.js";
import type { Diagnostic } from "../../patch/diagnostic.js";
import type { PatchTrace } from "../../patch/run.js";
import type { Rendered } from "../../render/render.js";

/** One render of a Provider, as the checks see it. */
export interface CheckInput {
  provider: Provider;
  version: string;
  /** Absent when the render failed. */
  rendered?: Rendered;
  /** The render's, or those that a FailedPatchError holds. */
  applications: readonly PatchTrace[];
  /** The same Provider at the version that it is upgraded from. */
  previous?: CheckInput;
}

export type Check = (input: CheckInput) => Diagnostic[];
