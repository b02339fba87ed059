import { InputError } from "../util/errors.js";
import type { Json } from "../manifest/json.js";
import { formatPath } from "../manifest/path.js";
import { checkSchema } from "../manifest/schema/check.js";
import { mapOf, struct, text, type Infer } from "./schema-builder.js";

const imagesSchema = mapOf("", struct("", { repository: text(), name: text(), tag: text() }));

/** The `images` of clusterctl.yaml, keyed by `all`, `<manifest label>` or `<manifest label>/<image name>`. */
export type ImageOverrides = Infer<typeof imagesSchema>;

export function readImageOverrides(value: Json): ImageOverrides {
  const [problem] = checkSchema(value, imagesSchema.schema, ["images"]);
  if (problem) throw new InputError(`${formatPath(problem.path)}: ${problem.message}`);
  return (value ?? {}) as ImageOverrides;
}
