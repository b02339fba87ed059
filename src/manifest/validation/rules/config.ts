import { asMap, asText, own, type JsonMap } from "../../json.js";
import { dataKey } from "../formats.js";
import { is, keys, NOT_SET, problemAt, refuse, when, type Rule, type RuleTable } from "../rule.js";
import { named } from "./metadata.js";

const MAX_DATA_BYTES = 1024 * 1024;

/** `encodings` names the fields that hold data, and how each writes it. */
function fitsOneMebibyte(encodings: Record<string, BufferEncoding>): Rule {
  return (object) => {
    const sizes = Object.entries(encodings).flatMap(([field, encoding]) =>
      Object.values(asMap(object[field])).map((value) => Buffer.byteLength(asText(value), encoding)),
    );
    return problemAt(["data"], sizes.reduce((sum, size) => sum + size, 0) > MAX_DATA_BYTES && "must be at most 1 MiB");
  };
}

const hasKey = (secret: JsonMap, key: string): boolean => own(asMap(secret.data), key) !== undefined;

function needsKeys(type: string, ...names: string[]): Rule {
  return when(is("type", type), (secret) =>
    names.flatMap((name) => problemAt(["data", name], !hasKey(secret, name) && `${NOT_SET} for the type ${type}`)),
  );
}

export const CONFIG_RULES: RuleTable = {
  "core.v1.ServiceAccount": [named()],
  "core.v1.ConfigMap": [
    named(),
    keys("data", dataKey),
    keys("binaryData", dataKey),
    fitsOneMebibyte({ data: "utf8", binaryData: "base64" }),
    ({ data, binaryData }) =>
      Object.keys(asMap(data)).flatMap((key) =>
        problemAt(["data", key], Object.hasOwn(asMap(binaryData), key) && "binaryData has the same key"),
      ),
  ],
  "core.v1.Secret": [
    named(),
    keys("data", dataKey),
    keys("stringData", dataKey),
    fitsOneMebibyte({ data: "base64" }),
    needsKeys("kubernetes.io/tls", "tls.crt", "tls.key"),
    needsKeys("kubernetes.io/dockerconfigjson", ".dockerconfigjson"),
    needsKeys("kubernetes.io/dockercfg", ".dockercfg"),
    needsKeys("kubernetes.io/ssh-auth", "ssh-privatekey"),
    when(
      is("type", "kubernetes.io/basic-auth"),
      refuse(
        "data",
        (secret) => !hasKey(secret, "username") && !hasKey(secret, "password"),
        "needs a username or a password",
      ),
    ),
    when(
      is("type", "kubernetes.io/service-account-token"),
      refuse(
        "metadata.annotations",
        ({ metadata }) => !asMap(asMap(metadata).annotations)["kubernetes.io/service-account.name"],
        "needs kubernetes.io/service-account.name for this type",
      ),
    ),
  ],
};
