// Makes mistakes at random. It knows the types and enums of the OpenAPI document, and none of the server's other rules.
import { asText, isMap, own, type Json, type JsonMap } from "../src/manifest/json.js";
import type { KubeObject } from "../src/manifest/object.js";
import type { IndexPath } from "../src/manifest/path.js";
import { builtin, resolveSchema, type Schema } from "../src/manifest/schema/schema.js";

export class Random {
  constructor(private state: number) {}

  /** From 0 up to 1, by a 32-bit linear congruential generator. */
  next(): number {
    this.state = (Math.imul(this.state, 1664525) + 1013904223) >>> 0;
    return this.state / 2 ** 32;
  }

  chance(probability: number): boolean {
    return this.next() < probability;
  }

  pick<T>(items: readonly T[]): T {
    return items[Math.floor(this.next() * items.length)] as T;
  }
}

const PLAIN_TEXTS = ["extra", "data", "web", "example.com/team", "a.example.com", "/var/extra", "10.0.0.1", "cpu"];
const ODD_TEXTS = [
  ...["", " ", "two words", "Upper", "under_score", "-dash", "dot.", "a/b/c", "../up", "*", "a=b", "a:b", "é", "None"],
  ...[
    "8080",
    "0",
    "true",
    "50%",
    "150%",
    "1Gb",
    "64Gi",
    "1m",
    "-1",
    "https://example.com/x",
    "x".repeat(64),
    "x".repeat(254),
  ],
];
const NUMBERS = [-1, 0, 1, 1, 2, 5, 10, 30, 101, 644, 8080, 70000, 2 ** 31];
const ANY_VALUES: Json[] = ["text", "1", "true", 1, 1.5, true, [], ["a"], {}, { a: "b" }, null];
/** A change to these makes another object, or depends on what else the cluster holds. */
const LEFT_ALONE = /^(?:apiVersion|kind|status|metadata\.(?:namespace|uid|resourceVersion|managedFields))(?:\.|$)/;

interface Place {
  path: IndexPath;
  value: Json;
  schema: Schema | undefined;
  /** `<definition>.<field>`, for its enum. */
  field: string;
}

function placesIn(place: Place): Place[] {
  const { path, value } = place;
  if (LEFT_ALONE.test(path.join("."))) return [];
  const schema = resolveSchema(place.schema);
  let children: Place[] = [];
  if (Array.isArray(value)) {
    children = value.map((item, index) => ({ ...place, path: [...path, index], value: item, schema: schema?.items }));
  } else if (isMap(value)) {
    children = Object.entries(value).map(([key, item]) => ({ ...childOf(place, key), value: item }));
  }
  return [place, ...children.flatMap(placesIn)];
}

function childOf({ path, schema: reference }: Place, key: string): Place {
  const { properties, additionalProperties } = resolveSchema(reference) ?? {};
  const schema = own(properties, key) ?? (isMap(additionalProperties) ? additionalProperties : undefined);
  return { path: [...path, key], value: null, schema, field: `${reference?.$ref}.${key}` };
}

const pointer = (path: IndexPath): string =>
  path.map((step) => `/${String(step).replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");

/** Makes RFC 6902 operations for one object. */
export class Mutator {
  private readonly places: Place[];
  /** Places by their field, so that a list of a hundred rules counts no more than a single setting. */
  private readonly groups: Place[][];

  constructor(
    object: KubeObject,
    schema: Schema,
    private readonly random: Random,
  ) {
    this.places = placesIn({ path: [], value: object, schema, field: "" });
    const groups = new Map<string, Place[]>();
    for (const place of this.places) {
      // Inside a CRD's schema, one keyword is one field, however deep it stands.
      const inSchema = place.path.includes("openAPIV3Schema");
      const keyword = place.path.at(-2) === "properties" ? "property" : place.path.at(-1);
      const key = inSchema
        ? `schema ${keyword}`
        : place.path.map((step) => (typeof step === "number" ? "*" : step)).join();
      const group = groups.get(key) ?? [];
      group.push(place);
      groups.set(key, group);
    }
    this.groups = [...groups.values()];
  }

  operation(): JsonMap {
    const { random } = this;
    const kinds = [
      this.change,
      this.change,
      this.change,
      this.add,
      this.add,
      this.add,
      this.add,
      this.remove,
      this.repeat,
      this.retype,
      this.misspell,
    ];
    for (;;) {
      const operation = random.pick(kinds)(random.pick(random.pick(this.groups)));
      if (operation && !LEFT_ALONE.test(asText(operation.path).slice(1).replaceAll("/", "."))) return operation;
    }
  }

  private readonly change = (place: Place): JsonMap | undefined => {
    const { value, path } = place;
    if (typeof value === "object") return undefined;
    const type = Number.isInteger(value) ? "integer" : (typeof value as Schema["type"]);
    const isTypo = typeof value === "string" && this.random.chance(0.3);
    const changed = isTypo ? this.typo(value) : this.invent({ ...place, schema: place.schema ?? { type } }, 0.7);
    return { op: "replace", path: pointer(path), value: changed };
  };

  private readonly add = (place: Place): JsonMap | undefined => {
    const { value, path } = place;
    const schema = resolveSchema(place.schema);
    if (Array.isArray(value) && schema?.items)
      return { op: "add", path: `${pointer(path)}/-`, value: this.invent({ ...place, schema: schema.items }, 0.15) };
    if (!isMap(value) || !schema) return undefined;
    const absent = Object.keys(schema.properties ?? {}).filter((key) => !(key in value));
    const key = schema.additionalProperties ? this.text(0.4) : this.random.pick(absent);
    if (key === undefined) return undefined;
    return { op: "add", path: pointer([...path, key]), value: this.invent(childOf(place, key), 0.15) };
  };

  private readonly remove = ({ path }: Place): JsonMap | undefined =>
    path.length > 0 ? { op: "remove", path: pointer(path) } : undefined;

  private readonly repeat = ({ path }: Place): JsonMap | undefined =>
    typeof path.at(-1) === "number" ? { op: "copy", from: pointer(path), path: pointer(path) } : undefined;

  private readonly retype = ({ path }: Place): JsonMap | undefined =>
    path.length > 0 ? { op: "replace", path: pointer(path), value: this.random.pick(ANY_VALUES) } : undefined;

  private readonly misspell = ({ path }: Place): JsonMap | undefined => {
    const key = path.at(-1);
    if (typeof key !== "string") return undefined;
    return { op: "move", from: pointer(path), path: pointer([...path.slice(0, -1), this.typo(key)]) };
  };

  private typo(word: string): string {
    const at = Math.floor(this.random.next() * word.length);
    return this.random.pick([
      word.slice(0, at) + word.slice(at + 1),
      word.toLowerCase(),
      word.toUpperCase(),
      `${word}s`,
      `${word} `,
    ]);
  }

  /** `oddness` is the chance of an unusual text. The others are everyday words, or come from the object itself. */
  private text(oddness: number): string {
    const { random } = this;
    if (random.chance(oddness)) return random.pick(ODD_TEXTS);
    const { value } = random.pick(random.pick(this.groups));
    return typeof value === "string" && random.chance(0.7) ? value : random.pick(PLAIN_TEXTS);
  }

  /** A value of the right type. */
  private invent(place: Place, oddness: number, depth = 0): Json {
    const { random } = this;
    const schema = resolveSchema(place.schema) ?? {};
    const allowed = schema.enum ?? own(builtin().enums, place.field);
    if (schema.type === "array") {
      const length = random.pick([0, 1, 1, 1, 1, 2]);
      return Array.from({ length }, () => this.invent({ ...place, schema: schema.items }, oddness, depth));
    }
    if (allowed && !random.chance(oddness / 2)) return random.pick(allowed);
    if (schema["x-kubernetes-int-or-string"]) return random.chance(0.6) ? random.pick(NUMBERS) : this.text(0.8);
    if (schema.type === "boolean") return random.chance(0.5);
    if (schema.type === "integer" || schema.type === "number") return random.pick(NUMBERS);
    if (schema.type !== "object") return this.text(oddness);
    const fields = Object.keys(schema.properties ?? {});
    const share = depth > 4 ? 0 : Math.min(0.5, 1.5 / fields.length);
    const chosen = fields.filter((key) => random.chance(schema.required?.includes(key) ? 0.95 : share));
    const keys = schema.additionalProperties ? [this.text(oddness)] : chosen;
    return Object.fromEntries(keys.map((key) => [key, this.invent(childOf(place, key), oddness, depth + 1)]));
  }
}
