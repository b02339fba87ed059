import { ProviderError } from "../../api/errors.js";
import type { Provider } from "../../api/provider.js";
import { specProblems } from "../../api/validate.js";
import { checkVersionStep } from "../../engine/guards.js";
import { InputError } from "../../util/errors.js";
import { PatchError, type MapPatchType } from "../../patch/entries.js";
import type { Application } from "../../patch/run.js";
import { withVersion, type OfflineRender, type Workspace } from "../workspace.js";
import type { Remark } from "./finding.js";
import { checkMeaning, checkRender, fieldNamedIn } from "../../engine/checks/render-checks.js";
import { lostEffects, movedIndexes } from "../../engine/checks/upgrade-checks.js";

interface Attempt {
  render?: OfflineRender;
  applications: Application[];
  remarks: Remark[];
}

/** Everything to say about a Provider that fits the schema. */
export async function checkProvider(
  provider: Provider,
  workspace: Workspace,
  options: { defaultPatchType: MapPatchType; toVersion?: string },
): Promise<Remark[]> {
  const problems = specProblems(provider, options.defaultPatchType);
  if (problems.length > 0)
    return problems.map(({ path, ...problem }) => ({ severity: "error", code: "invalid-spec", ...problem, at: path }));
  const current = await attempt(provider, workspace);
  const { render } = current;
  if (!render) return current.remarks;
  const remarks = [...current.remarks, ...checkMeaning(current.applications)];
  const upgraded = options.toVersion ? await checkUpgrade(render, current, options.toVersion, workspace) : [];
  return [...remarks, ...upgraded].map((remark) => ({ ...remark, message: render.mask.redact(remark.message) }));
}

async function attempt(provider: Provider, workspace: Workspace): Promise<Attempt> {
  const applications: Application[] = [];
  try {
    const render = await workspace.render(provider, applications);
    return { render, applications, remarks: checkRender(render) };
  } catch (error) {
    return { applications, remarks: [errorRemark(error)] };
  }
}

function errorRemark(error: unknown): Remark {
  if (!(error instanceof ProviderError || error instanceof InputError)) throw error;
  const { message, cause } = error;
  if (!(cause instanceof PatchError))
    return { severity: "error", code: "cannot-render", message, at: fieldNamedIn(message) };
  return {
    severity: "error",
    code: "steps" in cause.entry ? "patch-failed" : "invalid-spec",
    message,
    at: cause.entry.place,
    word: /\(\w+ (\S+)\)/.exec(message)?.[1],
  };
}

async function checkUpgrade(
  render: OfflineRender,
  current: Attempt,
  version: string,
  workspace: Workspace,
): Promise<Remark[]> {
  const next = await attempt(withVersion(render.provider, version), workspace);
  const lost = next.render ? lostEffects(render, next.render) : [];
  const isKnown = ({ code, at, message }: Remark): boolean =>
    current.remarks.some((remark) => remark.message === message) ||
    (["no-match", "no-change"].includes(code) && lost.some((remark) => remark.at === at));
  const news = next.remarks
    .filter((remark) => !isKnown(remark))
    .map((remark) => ({ ...remark, message: `at ${version}: ${remark.message}` }));
  try {
    checkVersionStep(render.provider, render.version, version);
  } catch (error) {
    news.push({ ...errorRemark(error), code: "bad-upgrade", at: ["spec", "version"] });
  }
  return [...lost, ...movedIndexes(current.applications, next.applications, version), ...news];
}
