// Makes Providers and releases that multiply one large thing by another, for the search in work-limits.ts.
import { deployment } from "../scripts/testbed/sample.js";
import type { Json, JsonMap } from "../src/manifest/json.js";
import { printJson } from "../src/manifest/json-text.js";
import { sha256 } from "../src/util/hash.js";

export interface WorkCase {
  title: string;
  release: string;
  spec: JsonMap;
  variables: Record<string, string>;
}

type Make<T> = (n: number, m: number) => T;

const times = <T>(n: number, make: (i: number) => T): T[] => Array.from({ length: n }, (_, i) => make(i));
const keys = (n: number, value: Json = "x", prefix = "key"): JsonMap =>
  Object.fromEntries(times(n, (i) => [`${prefix}${i}`, value]));
const nested = (depth: number, leaf: Json): Json => (depth === 0 ? leaf : { a: nested(depth - 1, leaf) });
const inPod = (spec: JsonMap): JsonMap => ({ spec: { template: { spec } } });
const inManager = (fields: JsonMap): JsonMap => inPod({ containers: [{ name: "manager", ...fields }] });
const manager = (fields: JsonMap, i = 0): JsonMap => deployment(`app${i}`, fields);
const object = (kind: string, name: string, fields: JsonMap): JsonMap => ({
  apiVersion: "v1",
  kind,
  metadata: { name },
  ...fields,
});
const few = (n: number): number => Math.min(n, 1990);
const MANAGER = "spec.template.spec.containers[0]";
const POINTER = "/spec/template/spec/containers/0";

const RELEASES: Record<string, Make<(JsonMap | string)[]>> = {
  "many Deployments": (n) => times(few(n), (i) => manager({}, i)),
  "many arguments": (n) => [manager({ args: times(n, (i) => `--flag${i}=x`) })],
  "many gates": (n) => [manager({ args: [`--feature-gates=${times(n, (i) => `Gate${i}=True`).join()}`] })],
  "many variables": (n) => [manager({ env: times(n, (i) => ({ name: `V${i}`, value: `$(V${i + 1})` })) })],
  "many ports": (n) => [manager({ ports: times(n, (i) => ({ containerPort: i, protocol: "UDP" })) })],
  "many containers": (n) => [
    { ...manager({}), ...inPod({ containers: times(n, (i) => ({ name: i ? `c${i}` : "manager", image: `i${i}` })) }) },
  ],
  "many labels": (n) => [{ ...manager({}), metadata: { name: "app", labels: keys(n) } }],
  "many unknown fields": (n) => [manager(keys(n))],
  "many copies": (n, m) => times(few(n), (i) => object("ConfigMap", "a", { data: keys(m % 70, "x", `k${i}-`) })),
  "long names": (n, m) => times(few(m), (i) => object("ConfigMap", `${"ab".repeat(n)}${i}`, {})),
  "deep maps": (n) => [manager({ a: nested(230, keys(n)) })],
  "many secrets": (n) => [object("Secret", "a", { stringData: Object.fromEntries(times(n, (i) => [i, `key${i}`])) })],
  "a large secret": (n) => [
    object("Secret", "a", { stringData: { a: times(n, (i) => `matches no object ${i}\n`).join("") } }),
  ],
  "trimmed variables": (n, m) => [object("ConfigMap", "a", { data: keys(n, `\${LONG##${"*a".repeat(m % 99)}b}`) })],
  "replaced variables": (n) => [object("ConfigMap", "a", { data: keys(n, "${LONG//a/}") })],
  "lax YAML": (n) => [`${printJson(object("ConfigMap", "a", {}))}\n---\nkind: A\nb:\n${"  - [a,\n b]\n".repeat(n)}`],
};

const entries = (n: number, make: (i: number) => JsonMap): JsonMap => ({
  patches: times(Math.min(n, 1000), (i) => ({ target: {}, ...make(i) })),
});
const operations = (n: number, make: (i: number) => JsonMap): JsonMap[] => times(Math.min(n, 10_000), make);
const PATTERNS = ["(.?){1000}", "(.?){400}", "(?i)[B-\\x{1e942}]", "\\pL{9}", "[ab]*a[ab]{200}c", "(a|ab|.)*"];

const SPECS: Record<string, Make<JsonMap>> = {
  "added labels": (n, m) => entries(m, (i) => ({ patch: { metadata: { labels: keys(n, "x", `l${i}-`) } } })),
  "changed labels": (n, m) => entries(m, (i) => ({ type: "merge", patch: { metadata: { labels: keys(n, `${i}`) } } })),
  "removed labels": (n, m) => entries(m, () => ({ patch: { metadata: { labels: keys(n, null, "kex") } } })),
  "retained keys": (n, m) =>
    entries(m, () => ({ patch: { metadata: { labels: { $retainKeys: times(n, (i) => `key${i}`) } } } })),
  "merged variables": (n, m) =>
    entries(m, (j) => ({ patch: inManager({ env: times(n, (i) => ({ name: `V${n - i}`, value: `${j}` })) }) })),
  "merged ports": (n, m) =>
    entries(m, () => ({ patch: inManager({ ports: times(n, (i) => ({ containerPort: n + i })) }) })),
  "added containers": (n, m) =>
    entries(m, (j) => ({ patch: inPod({ containers: times(n, (i) => ({ name: `d${i}x`, image: `${j}` })) }) })),
  "replaced arguments": (n, m) => entries(m, (j) => ({ patch: inManager({ args: times(n, (i) => `--f${i}=${j}`) }) })),
  "deleted arguments": (n, m) =>
    entries(m, () => ({ patch: inManager({ "$deleteFromPrimitiveList/args": times(n, (i) => `-${i}`) }) })),
  "many documents": (n, m) => entries(m, () => ({ patch: times(n, (i) => `a: ${i}\n`).join("---\n") })),
  "documents that miss": (n, m) =>
    entries(m, () => ({ target: null, patch: times(n, (i) => `metadata: {name: app${i}x}\n`).join("---\n") })),
  aliases: (n, m) =>
    entries(m, () => ({
      patch: `a: &a [${"0,".repeat(n % 999)}]\nb: &b [${"*a,".repeat(99)}]\nc: [${"*b,".repeat(50)}]`,
    })),
  inserts: (n, m) =>
    entries(m, () => ({ patch: operations(n, (i) => ({ op: "add", path: `${POINTER}/args/0`, value: `--f=${i}` })) })),
  copies: (n, m) =>
    entries(m, (j) => ({
      patch: operations(n, (i) => ({ op: "copy", from: "/metadata", path: `/metadata/${j}-${i}` })),
    })),
  "flat copies": (n, m) =>
    entries(m, () => ({ patch: operations(n, (i) => ({ op: "copy", from: "/kind", path: `/metadata/labels/${i}` })) })),
  "path edits": (n, m) =>
    entries(m, (j) => ({
      paths: operations(n, (i) => ({ operation: "add", path: `metadata.labels.k${i}`, value: `${j}` })),
    })),
  appends: (n, m) =>
    entries(m, () => ({
      paths: operations(n, () => ({ operation: "modify", type: "slice", path: `${MANAGER}.args`, value: "a,b" })),
    })),
  "long paths": (n, m) => entries(m, () => ({ paths: [{ operation: "add", path: `a${".a".repeat(n)}`, value: 0 }] })),
  wildcards: (n, m) =>
    entries(1, () => ({
      paths: times(6, (i) => ({ operation: "add", path: `a${"[*]".repeat(i)}`, value: times(i ? m : n, () => 0) })),
    })),
  "named wildcards": (n, m) =>
    entries(m, (j) => ({
      paths: operations(n, (i) => ({
        operation: "add",
        path: "spec.template.spec.containers[*].env[*].value",
        value: `${i}${j}`,
      })),
    })),
  patterns: (n, m) =>
    entries(m, (i) => ({ target: { name: `${PATTERNS[(n + m) % 6]?.repeat(1 + (n % 7))}${i}` }, patch: {} })),
  selectors: (n, m) => entries(m, () => ({ target: { labelSelector: times(n, (i) => `!k${i}`).join() }, patch: {} })),
  "unknown codes": (n, m) => entries(m, () => ({ allow: times(n, (i) => `code${i}`), patch: {} })),
  "version ranges": (n, m) => entries(m, () => ({ versions: times(n, (i) => `~${i + 2}.1`).join("||"), patch: {} })),
  "ignored paths": (n, m) => ({
    drift: { ignore: times(m, () => ({ paths: times(n, (i) => `${MANAGER}.env[*].k${i}`) })) },
  }),
  "ignored patterns": (n, m) => ({
    drift: { ignore: times(n, (i) => ({ target: { name: `${PATTERNS[m % 6]}${i}` } })) },
  }),
  flags: (n) => ({ manager: { additionalArgs: keys(n, "x", "--key"), featureGates: keys(n, true) } }),
  "container settings": (n, m) => ({
    deployment: {
      containers: times(m, () => ({ name: "manager", args: keys(n), env: times(n, (i) => ({ name: `W${i}` })) })),
    },
  }),
  "other Deployments": (n) => ({ additionalDeployments: keys(n, {}, "apq") }),
  mirrors: (n) => ({ imageMirrors: times(n, (i) => ({ from: `r${i}.example`, to: "m.example" })) }),
  variables: (n) => ({ variables: keys(n, "x", "LONG") }),
};

/** As much as the API server stores in one object. */
const LARGEST_SPEC = 1_500_000;
const SIZES = [1, 3, 10, 50, 200, 1000, 3000, 10_000, 20_000, 45_000];

export function workCase(seed: number): WorkCase {
  let draws = 0;
  const pick = <T>(items: T[]): T => items[parseInt(sha256(`${seed}/${draws++}`).slice(0, 8), 16) % items.length] as T;
  function choose<T>(makers: Record<string, Make<T>>, mostBytes: number, mostProduct: number): [string, T] {
    const [name, make] = pick(Object.entries(makers));
    for (;;) {
      const [n, m] = [pick(SIZES), pick(SIZES.slice(0, 6))];
      const made = n * m <= mostProduct ? make(n, m) : undefined;
      if (made && printJson(made).length <= mostBytes) return [`${name} (${n}, ${m})`, made];
    }
  }
  const [first, documents] = choose(RELEASES, 12_000_000, 2_000_000);
  const [second, spec] = choose(SPECS, LARGEST_SPEC, 200_000);
  const release = documents.map((one) => (typeof one === "string" ? one : printJson(one))).join("\n---\n");
  return { title: `${first} with ${second}`, release, spec, variables: { LONG: "a".repeat(pick(SIZES) * 10) } };
}
