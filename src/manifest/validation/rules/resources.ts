import { asMap, own, type JsonMap } from "../../json.js";
import { isLabelKey } from "../../selector.js";
import { text, type Format, amountOf } from "../formats.js";
import { find, keys, optional, problemAt, type Rule } from "../rule.js";

const isExtended = (name: string): boolean => name.includes("/") && !name.includes("kubernetes.io/");
const isHugePages = (name: string): boolean => name.startsWith("hugepages-");

const resourceName = text(
  (name) => isLabelKey(name) && /^(?:cpu$|memory$|ephemeral-storage$|hugepages-|(?!requests\.).*\/)/.test(name),
  'must be cpu, memory, ephemeral-storage, hugepages-SIZE, or a name with a prefix such as "example.com/"',
);

export const nonNegativeQuantity: Format = (value) => (amountOf(value) < 0 ? "must not be negative" : undefined);

function wholeUnits(field: string): Rule {
  return (node) =>
    find(node, `${field}.*`).flatMap(({ path, value }) => {
      const name = String(path.at(-1));
      const unit = isHugePages(name) ? amountOf(name.replace("hugepages-", "")) : 1;
      const isPartial = (isExtended(name) || isHugePages(name)) && amountOf(value) % unit > 0;
      return problemAt(path, isPartial && "must be a whole number of devices or pages");
    });
}

export const resourceList = (field: string): Rule[] => [
  keys(field, resourceName),
  optional(`${field}.*`, nonNegativeQuantity),
  wholeUnits(field),
];

function requestProblem(name: string, request: number, limits: JsonMap): string | undefined {
  const limit = own(limits, name);
  if (!isExtended(name) && !isHugePages(name)) return request > amountOf(limit) ? "is above its limit" : undefined;
  return limit === undefined || request !== amountOf(limit) ? "needs a limit of the same amount" : undefined;
}

const requestsFitLimits: Rule = (node) =>
  Object.entries(asMap(node.requests)).flatMap(([name, request]) =>
    problemAt(["requests", name], requestProblem(name, amountOf(request), asMap(node.limits))),
  );

const hugePagesNeedMemory: Rule = ({ limits, requests }) => {
  const names = Object.keys({ ...asMap(limits), ...asMap(requests) });
  const isAlone = names.some(isHugePages) && !names.includes("cpu") && !names.includes("memory");
  return problemAt([], isAlone && "huge pages need cpu or memory beside them");
};

export const RESOURCE_REQUIREMENTS: Rule[] = [
  ...resourceList("limits"),
  ...resourceList("requests"),
  requestsFitLimits,
  hugePagesNeedMemory,
];
