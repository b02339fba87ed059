import type { Json } from "../../manifest/json.js";
import type { KubeObject } from "../../manifest/object.js";
import { updateAt, type IndexPath } from "../../manifest/path.js";
import { QUANTITY } from "../../manifest/schema/check.js";
import { schemaAt, schemaOf, type Schema } from "../../manifest/schema/schema.js";

const PREFIX = "placeholder-";
const LONGEST_DNS_LABEL = 63;

/** The text that stands for an unknown value. It is a DNS label, so that it is also valid as a name, label or tag. */
export function placeholderFor(name: string, operator = "", args: readonly string[] = []): string {
  const words = name.toLowerCase().replace(/[^a-z\d]+/g, "-");
  const text = `${PREFIX}${words}`.slice(0, LONGEST_DNS_LABEL).replace(/-+$/, "");
  // Releases replace a prefix to write a whole optional line, key included, as in ${ROLE/#arn/role-arn: arn}.
  const replacement = args[1];
  if (operator === "/#" && replacement) return `${replacement}-${text}`;
  return operator === "/%" && replacement ? `${text}-${replacement}` : text;
}

/** Whether a text holds a placeholder, wherever patches and settings have moved it. */
export function hasPlaceholder(text: string): boolean {
  return text.includes(PREFIX) || Buffer.from(text, "base64").toString().includes(PREFIX);
}

/** Gives each placeholder the type that its field needs. A number, a boolean or a list cannot carry the mark. */
export function fitPlaceholders(
  object: KubeObject,
  uses: readonly { isPlaceholder: boolean; path: IndexPath }[],
): KubeObject {
  const paths = new Set(uses.filter(({ isPlaceholder }) => isPlaceholder).map(({ path }) => path));
  let fitted = object;
  for (const path of paths) {
    const schema = schemaAt(schemaOf(object), path);
    fitted = updateAt(fitted, path, (value) => (typeof value === "string" ? standIn(value, schema) : value));
  }
  return fitted;
}

function standIn(text: string, schema: Schema | undefined): Json {
  if (schema?.format === "byte") return Buffer.from(text).toString("base64");
  if (schema?.pattern === QUANTITY.source) return "1";
  if (schema?.["x-kubernetes-int-or-string"]) return 1;
  const byType = { string: text, integer: 1, number: 1, boolean: false, array: [], object: {} };
  return byType[schema?.type ?? "string"];
}
