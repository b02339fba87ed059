import { existsSync, statSync } from "node:fs";
import { failingAs, ProviderError } from "../api/errors.js";
import { readImageOverrides, type ImageOverrides } from "../api/images.js";
import { isProviderKind, PROVIDER_KINDS } from "../api/kinds.js";
import type { Provider } from "../api/provider.js";
import { InputError, messageOf, within } from "../util/errors.js";
import { asMap, asText, isMap, mapsIn, own, typeName, type Json, type JsonMap } from "../manifest/json.js";
import { didYouMean, suggestOneOf } from "../util/suggest.js";
import { readDocument } from "../manifest/yaml/read.js";
import { readTextFile } from "./store/local-repository.js";

/** clusterctl.yaml. The operator uses only its `providers`, its `images` and the `url` of `cert-manager`. */
export interface ClusterctlConfig {
  providers: Json;
  images: ImageOverrides;
  /** All of it, with its keys in lower case. `init` also takes variables and the settings for cert-manager from it. */
  file: JsonMap;
  /** The keys at its top, as they are written. */
  keys: string[];
  /** Expands `${VAR}` in a URL from the environment. Only this file may do that, never a Provider. */
  expand: (url: string) => string;
}

const NO_CLUSTERCTL_CONFIG: ClusterctlConfig = {
  providers: null,
  images: {},
  file: {},
  keys: [],
  expand: (url) => url,
};
export const DEFAULT_CLUSTERCTL_PATH = "/config/clusterctl.yaml";

/** clusterctl reads its file with viper, which ignores the case of keys and takes a number where it wants text. */
function asViperReads(value: Json): Json {
  if (Array.isArray(value)) return value.map(asViperReads);
  if (typeof value === "number" || typeof value === "bigint") return String(value);
  if (!isMap(value)) return value;
  const given = Object.entries(value).filter(([, child]) => child !== null);
  return Object.fromEntries(given.map(([key, child]) => [key.toLowerCase(), asViperReads(child)]));
}

/** The text of each pipe, such as the shell's `<(...)`, which would be empty at a second reading. */
const piped = new Map<string, string>();

/** Only the file at the default path may be absent. */
export function readClusterctlConfig(path: string, expand: ClusterctlConfig["expand"]): ClusterctlConfig {
  if (path === DEFAULT_CLUSTERCTL_PATH && !existsSync(path)) return NO_CLUSTERCTL_CONFIG;
  let text: string;
  try {
    text = piped.get(path) ?? readTextFile(path);
    if (!statSync(path).isFile()) piped.set(path, text);
  } catch (error) {
    throw new ProviderError("UnknownProvider", `cannot read ${messageOf(error)}`, { recovery: "retry" });
  }
  const written = failingAs("UnknownProvider", () =>
    within(path, () => {
      const document = readDocument(text) ?? {};
      if (!isMap(document))
        throw new InputError(`expected a map with providers and images, found ${typeName(document)}`);
      return document;
    }),
  );
  const file = asMap(asViperReads(written));
  const images = failingAs("ComponentsImageOverrideError", () =>
    within(path, () => readImageOverrides(file.images ?? null)),
  );
  return { providers: file.providers ?? null, images, file, keys: Object.keys(written), expand };
}

const SECTIONS = ["providers", "images", "cert-manager"];
const OF_THE_COMMAND = "it is a setting of the clusterctl command";
/** clusterctl's settings that have no effect here, in lower case and with `_` for `-`. */
const UNUSED_SETTINGS: Record<string, string> = {
  overridesfolder: "turn each edited file into patches with provider-operator make-patch",
  github_token: "set GITHUB_TOKEN in the environment or in the configSecret",
  gitlab_access_token: "set it in the configSecret",
  goproxy: "versions are listed by each source itself",
  clusterctl_log_level: OF_THE_COMMAND,
  clusterctl_disable_versioncheck: OF_THE_COMMAND,
};

/** A warning for each key that has no effect. None quotes a value. */
export function unusedKeys({ file, keys }: ClusterctlConfig, { readsVariables = false } = {}): string[] {
  const [warnings, variables]: [string[], string[]] = [[], []];
  for (const key of keys) {
    const name = key.toLowerCase();
    const value = own(file, name);
    if (value === undefined || SECTIONS.includes(name)) continue;
    const advice = own(UNUSED_SETTINGS, name.replaceAll("-", "_"));
    if (advice) warnings.push(`${key} is not used; ${advice}`);
    else if (typeof value === "object") warnings.push(`${key} is not used${didYouMean(name, SECTIONS)}`);
    else if (!readsVariables) variables.push(key);
  }
  if (variables.length > 0)
    warnings.push(
      `only init reads variables here, so these are not used: ${variables.join(", ")}; set them in the configSecret or in spec.variables`,
    );
  return warnings.map((warning) => `clusterctl.yaml: ${warning}`);
}

/** The URL in a `providers` list. A bad entry fails only the Provider that it names. */
export function listedUrl(providers: Json, { kind, metadata }: Provider): string | undefined {
  if (providers !== null && !Array.isArray(providers))
    throw new InputError(`providers must be a list, not ${typeName(providers)}`);
  const named = mapsIn(providers).filter(({ name }) => name === metadata.name);
  const subject = `providers entry ${metadata.name}`;
  const mistyped = named.find(({ type }) => !isProviderKind(type));
  if (mistyped)
    throw new InputError(`${subject} has an unknown type${suggestOneOf(asText(mistyped.type), PROVIDER_KINDS)}`);
  const entry = named.findLast(({ type }) => type === kind);
  if (entry && !asText(asMap(entry).url)) throw new InputError(`${subject} has no url`);
  return entry && asText(entry.url);
}
