import { ProviderError } from "../src/api/errors.js";
import { API_VERSION } from "../src/api/kinds.js";
import type { Provider } from "../src/api/provider.js";
import { normalizeForApply } from "../src/apply/plan/normalize.js";
import { problemOf } from "../src/apply/problems.js";
import type { KubeClient } from "../src/kube/client.js";
import { ApiError } from "../src/kube/errors.js";
import { asText, own, type JsonMap } from "../src/manifest/json.js";
import { kindOf, type KubeObject } from "../src/manifest/object.js";
import { builtin, schemaOf } from "../src/manifest/schema/schema.js";
import { formatDiagnostic } from "../src/patch/diagnostic.js";
import { RELEASE } from "../src/render/components.js";
import { renderComponents, type Rendered } from "../src/render/render.js";
import { checkValidity } from "../src/review/checks/validity.js";
import { finish } from "../src/util/work.js";
import { Mutator, Random } from "./verdict-mutations.js";

/** One patch, and what each side said of it. */
export interface Trial {
  kind: string;
  operation: JsonMap;
  /** The server's message, if it refused. */
  refusal: string | undefined;
  /** Whether the server could read the object, and refused it by one of its rules. */
  brokeRule: boolean;
  /** The errors that `lint` gives. */
  errors: string[];
}

export interface TrialOptions {
  client: KubeClient;
  /** The objects of each release. */
  releases: readonly KubeObject[][];
  /** Of the custom kinds that the cluster serves. Only the mutations know them. */
  crds: readonly KubeObject[];
  seed: number;
}

const WORKLOAD_SHARE = 0.5;
/** Up to this many patches that the server accepted come before each one, so that mistakes also meet rarer fields. */
const LONGEST_CHAIN = 25;

function render(object: KubeObject, operations: JsonMap[]): Rendered | undefined {
  const provider: Provider = {
    apiVersion: API_VERSION,
    kind: "InfrastructureProvider",
    metadata: { name: "trial", namespace: "default" },
    spec: { patches: operations.map((operation) => ({ target: { kind: kindOf(object) }, patch: [operation] })) },
  };
  const components = {
    items: [{ object, source: RELEASE, variables: [] }],
    derivedSecrets: [],
    placeholders: [],
    variables: [],
  };
  const references = { variables: new Map<string, string>(), additionalManifests: "", patchesFrom: [] };
  try {
    return finish(renderComponents(components, provider, { version: "v1.0.0", references }));
  } catch (error) {
    if (error instanceof ProviderError) return undefined;
    throw error;
  }
}

async function askServer(client: KubeClient, object: KubeObject): Promise<ApiError | undefined> {
  try {
    await client.apply(normalizeForApply(object), { dryRun: true, metadataOnly: true });
    return undefined;
  } catch (error) {
    if (error instanceof ApiError && (problemOf(error, object) || error.code === 500)) return error;
    throw error;
  }
}

function pickObject(objects: readonly KubeObject[], random: Random): KubeObject {
  const kinds = [...new Set(objects.map(kindOf))].filter((kind) => kind !== "Namespace");
  const kind = kinds.includes("Deployment") && random.chance(WORKLOAD_SHARE) ? "Deployment" : random.pick(kinds);
  return random.pick(objects.filter((object) => object.kind === kind));
}

/** Patches that the engine can apply, without end. Each is judged offline and by a dry run. */
export async function* trials({ client, releases, crds, seed }: TrialOptions): AsyncGenerator<Trial> {
  const random = new Random(seed);
  for (;;) {
    const released = pickObject(random.pick(releases), random);
    const definition = own(builtin().kinds, `${asText(released.apiVersion)}/${kindOf(released)}`);
    const schema = definition ? { $ref: definition } : schemaOf(released, crds);
    const accepted: JsonMap[] = [];
    let mutator = new Mutator(render(released, [])?.objects[0] ?? {}, schema, random);
    for (let step = 0; step < LONGEST_CHAIN; step++) {
      const operation = mutator.operation();
      const rendered = render(released, [...accepted, operation]);
      const [object] = rendered?.objects ?? [];
      if (!rendered || !object) continue;
      const error = await askServer(client, object);
      const errors = checkValidity({ rendered }).map(formatDiagnostic);
      yield { kind: kindOf(released), operation, refusal: error?.message, brokeRule: error?.code === 422, errors };
      if (error || errors.length > 0) continue;
      accepted.push(operation);
      mutator = new Mutator(object, schema, random);
    }
  }
}

/** The trials up to the one that makes `refusals` refusals. */
export async function runTrials(options: TrialOptions, refusals: number): Promise<Trial[]> {
  const done: Trial[] = [];
  let refused = 0;
  for await (const trial of trials(options)) {
    done.push(trial);
    if (trial.refusal && ++refused === refusals) break;
  }
  return done;
}
