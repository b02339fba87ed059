import { InputError } from "../util/errors.js";
import type { Json } from "../manifest/json.js";
import { hasRegistry } from "../manifest/images.js";
import { formatPath } from "../manifest/path.js";
import { checkSchema } from "../manifest/schema/check.js";
import { inStep } from "../patch/blame.js";
import { settingOrigin } from "../patch/origin.js";
import type { Inherited } from "./provider.js";
import { mapOf, struct, text, type Infer } from "./schema-builder.js";

const imagesSchema = mapOf("", struct("", { repository: text(), name: text(), tag: text() }));

/** The `images` of clusterctl.yaml, keyed by `all`, `<manifest label>` or `<manifest label>/<image name>`. */
export type ImageOverrides = Infer<typeof imagesSchema>;

export function readImageOverrides(value: Json): ImageOverrides {
  const [problem] = checkSchema(value, imagesSchema.schema, ["images"]);
  if (problem) throw new InputError(`${formatPath(problem.path)}: ${problem.message}`);
  return (value ?? {}) as ImageOverrides;
}

export type ImageMirror = Inherited<{ from: string; to: string }>;

const PREFIX = /^[\w[][\w.:@/[\]-]*$/;

/** `spec.imageMirrors` without trailing slashes, and with a registry in each `from`. */
export function readImageMirrors(mirrors: readonly ImageMirror[] = []): ImageMirror[] {
  return mirrors.flatMap((mirror, index) => {
    const { policy } = mirror;
    const read = (field: "from" | "to"): string =>
      inStep(settingOrigin(["spec", "imageMirrors", policy?.index ?? index, field], policy?.name), () =>
        readPrefix(mirror[field]),
      );
    const [from, to] = [read("from").replace(/^index\.(?=docker\.io(?:\/|$))/, ""), read("to")];
    const qualified = hasRegistry(`${from}/`) ? from : `docker.io/${from}`;
    // On Docker Hub one word is either an account or an official image, whose full name is under library/.
    const word = /^docker\.io\/([^/]+)$/.exec(qualified)?.[1];
    const forms = word ? [qualified, `docker.io/library/${word}`] : [qualified];
    return forms.map((form) => ({ ...mirror, from: form, to }));
  });
}

function readPrefix(text: string): string {
  if (PREFIX.test(text) && !text.includes("//")) return text.replace(/\/$/, "");
  throw new InputError(
    `${JSON.stringify(text)} is not the start of an image's name; write it as registry.example/team, with no scheme or wildcard`,
  );
}
