import type { Json } from "../manifest/json.js";
import { OPERATOR_LIMITS } from "../manifest/limits.js";
import type { KubeObject } from "../manifest/object.js";
import { expandPath, type IndexPath, type Path } from "../manifest/path.js";
import { pathProblem } from "../manifest/schema/check.js";
import { schemaOf } from "../manifest/schema/schema.js";
import { inStep } from "../patch/blame.js";
import { explainNoMatch } from "../patch/checks/targeting.js";
import { warning, type Diagnostic } from "../patch/diagnostic.js";
import { settingOrigin, type Origin } from "../patch/origin.js";
import { pathReader } from "../patch/pointer.js";
import { parseTarget, selects, type Target } from "../patch/target.js";
import { limitingSteps } from "../util/work.js";
import type { Inherited, ProviderSpec } from "./provider.js";

/** What `spec.drift` and `spec.recreate` say about one object. */
export interface Policies {
  ignoredPaths: (object: KubeObject) => Path[];
  driftMode: (object: KubeObject) => "Repair" | "Report" | "Off";
  mayRecreate: (object: KubeObject) => boolean;
}

interface Rule {
  origin: Origin;
  target: Target;
  paths: ReturnType<typeof pathReader>[];
}

function readRules(list: IndexPath, rules: readonly Inherited<{ target?: Json; paths?: string[] }>[]): Rule[] {
  return limitingSteps(OPERATOR_LIMITS.stretchSteps / 4, () =>
    rules.map(({ target = {}, paths = [], policy }, index) => {
      const origin = settingOrigin([...list, policy?.index ?? index], policy?.name);
      return inStep(origin, () => ({ origin, target: parseTarget(target), paths: paths.map(pathReader) }));
    }),
  );
}

function rulesOf({ drift, recreate = [] }: ProviderSpec): [ignore: Rule[], recreate: Rule[]] {
  return [
    readRules(["spec", "drift", "ignore"], drift?.ignore ?? []),
    readRules(
      ["spec", "recreate"],
      recreate.map((target) => ({ target })),
    ),
  ];
}

/** Rules that reach no object, or name a field that none of their objects can have. */
export function policyWarnings(spec: ProviderSpec, objects: readonly KubeObject[]): Diagnostic[] {
  return rulesOf(spec)
    .flat()
    .flatMap(({ origin, target, paths }) => {
      const selected = objects.filter((object) => selects(target, object));
      if (selected.length === 0)
        return origin.policy ? [] : [warning("setting", origin, explainNoMatch(target, objects).detail)];
      return paths.flatMap((pathIn): Diagnostic[] => {
        const problems = selected.map((object) => pathProblem(pathIn(object), schemaOf(object, objects)));
        const [detail] = problems;
        return detail && problems.every(Boolean) ? [{ code: "setting", severity: "warning", origin, detail }] : [];
      });
    });
}

export function parsePolicies(spec: ProviderSpec): Policies {
  const [rules, replaceable] = rulesOf(spec);
  const rulesFor = (object: KubeObject): Rule[] => rules.filter(({ target }) => selects(target, object));
  return {
    ignoredPaths: (object) =>
      rulesFor(object).flatMap(({ paths }) => paths.flatMap((pathIn) => expandPath(object, pathIn(object)))),
    driftMode: (object) =>
      rulesFor(object).some(({ paths }) => paths.length === 0) ? "Off" : (spec.drift?.mode ?? "Repair"),
    mayRecreate: (object) => replaceable.some(({ target }) => selects(target, object)),
  };
}
