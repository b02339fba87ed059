import { setMaxListeners } from "node:events";
import { asText, mapsIn, type JsonMap } from "../manifest/json.js";
import {
  CRD_KIND,
  metadataOf,
  refOf,
  resourceVersionOf,
  splitApiVersion,
  uidOf,
  type KubeObject,
  type ObjectRef,
} from "../manifest/object.js";
import { Discovery, resourcePath, type KindRef, type Resource } from "./discovery.js";
import { absentIfNotFound, ConnectionError, hasCode, UnknownKindError } from "./errors.js";
import type { ApiRequest, Transport } from "./transport.js";

export const FIELD_MANAGER = "provider-operator";
export const METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
const PAGE_SIZE = 500;

/**
 * The server ignores this resourceVersion when an apply creates, and no stored object has so low a one. So a create
 * that arrives late fails, rather than overwrite what was written meanwhile.
 */
export const ONLY_IF_ABSENT = "1";

interface ReadOptions {
  /** Spares both sides the encoding of a large body. */
  metadataOnly?: boolean;
}

export interface WriteOptions extends ReadOptions, Pick<ApiRequest, "onWarning"> {
  dryRun?: boolean;
  subresource?: "status";
}

export interface ListOptions extends ReadOptions {
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  /** Lets the server answer from its watch cache, which may lag by a moment, instead of reading every object from etcd. */
  fromCache?: boolean;
}

export interface Page {
  items: KubeObject[];
  resourceVersion: string;
  next: string;
}

const isPathSegment = (name: string): boolean => !/[/%]|^\.\.?$/.test(name);

/** The verbs of the Kubernetes API, for objects of any kind. */
export class KubeClient {
  constructor(
    readonly transport: Transport,
    readonly discovery = new Discovery(transport),
    readonly signal?: AbortSignal,
  ) {}

  /** The same client, with requests that end when `signal` does. */
  until(signal: AbortSignal): KubeClient {
    return new KubeClient(this.transport, this.discovery, signal);
  }

  /** The same client, with requests that all end after `timeoutMs` at the latest. */
  within(timeoutMs: number): KubeClient {
    const deadline = new AbortController();
    const expire = (): void => deadline.abort(new ConnectionError(`no answer in ${Math.round(timeoutMs / 1000)} s`));
    setTimeout(expire, timeoutMs).unref();
    const signal = AbortSignal.any([deadline.signal, ...(this.signal ? [this.signal] : [])]);
    setMaxListeners(0, signal);
    return this.until(signal);
  }

  async resource(ref: KindRef): Promise<Resource> {
    const resource = await this.waitFor(this.discovery.find(ref));
    if (!resource) throw new UnknownKindError(`the cluster does not serve ${ref.kind} in ${ref.apiVersion}`);
    return resource;
  }

  /** For work that other clients share, such as discovery: it goes on, but this client waits only until its own end. */
  waitFor<T>(shared: Promise<T>): Promise<T> {
    const { signal } = this;
    if (!signal) return shared;
    return new Promise((resolve, reject) => {
      const giveUp = (): void => reject(signal.reason as Error);
      if (signal.aborted) giveUp();
      signal.addEventListener("abort", giveUp);
      void shared.then(resolve, reject).finally(() => signal.removeEventListener("abort", giveUp));
    });
  }

  get(ref: ObjectRef, options: ReadOptions = {}): Promise<KubeObject | undefined> {
    // The server refuses to be asked about such a name, but it would have refused to store the object as well.
    if (!ref.name || ![ref.name, ref.namespace ?? ""].every(isPathSegment)) return Promise.resolve(undefined);
    return this.call(ref, {}, options).catch(absentIfNotFound);
  }

  async list(kind: KindRef, options: ListOptions = {}): Promise<Omit<Page, "next">> {
    const items: KubeObject[] = [];
    for (let next = ""; ;) {
      const page = await this.page(kind, options, PAGE_SIZE, next);
      items.push(...page.items);
      if (!page.next) return { items, resourceVersion: page.resourceVersion };
      next = page.next;
    }
  }

  async page(kind: KindRef, options: ListOptions, limit: number, after = ""): Promise<Page> {
    const reply = await this.request(kind, {
      path: resourcePath(await this.resource(kind), options.namespace),
      query: {
        labelSelector: options.labelSelector,
        fieldSelector: options.fieldSelector,
        resourceVersion: options.fromCache && !after ? "0" : undefined,
        limit: String(limit),
        continue: after,
      },
      accept: options.metadataOnly ? METADATA_LIST : undefined,
    });
    const metadata = metadataOf(reply);
    const items = mapsIn(reply.items).map((item) => ({ ...item, apiVersion: kind.apiVersion, kind: kind.kind }));
    return { items, resourceVersion: asText(metadata.resourceVersion), next: asText(metadata.continue) };
  }

  /**
   * Server-side apply, forced. It refuses unknown fields in any case. Strict validation adds a second parse to look for
   * repeated keys, which printed JSON cannot have, and which is a large part of the server's work on a CRD.
   */
  apply(object: KubeObject, options: WriteOptions = {}): Promise<KubeObject> {
    const query = { force: "true", fieldValidation: object.kind === CRD_KIND ? "Ignore" : "Strict" };
    return this.call(
      refOf(object),
      { method: "PATCH", contentType: "application/apply-patch+yaml", body: object, query },
      options,
    );
  }

  create(object: KubeObject, options: WriteOptions = {}): Promise<KubeObject> {
    return this.call({ ...refOf(object), name: "" }, { method: "POST", body: object }, options);
  }

  update(object: KubeObject, options: WriteOptions = {}): Promise<KubeObject> {
    return this.call(refOf(object), { method: "PUT", body: object, query: { fieldValidation: "Strict" } }, options);
  }

  mergePatch(ref: ObjectRef, patch: JsonMap, options: WriteOptions = {}): Promise<KubeObject> {
    return this.call(ref, { method: "PATCH", contentType: "application/merge-patch+json", body: patch }, options);
  }

  /** The operations apply only to this version of the object; on any other the server answers 409. */
  jsonPatch(object: KubeObject, operations: JsonMap[], options: WriteOptions = {}): Promise<KubeObject> {
    const body = [
      { op: "replace", path: "/metadata/resourceVersion", value: resourceVersionOf(object) },
      ...operations,
    ];
    return this.call(refOf(object), { method: "PATCH", contentType: "application/json-patch+json", body }, options);
  }

  /** Replaces the whole status, unless the object has changed since it was read. */
  replaceStatus(object: KubeObject, status: JsonMap): Promise<KubeObject> {
    return this.jsonPatch(object, [{ op: "add", path: "/status", value: status }], { subresource: "status" });
  }

  /** Deletes exactly this incarnation of the object and, with `ifUnchanged`, exactly this version of it. */
  async delete(live: KubeObject, { ifUnchanged = false } = {}): Promise<void> {
    const preconditions = { uid: uidOf(live), ...(ifUnchanged && { resourceVersion: resourceVersionOf(live) }) };
    const body = { preconditions, propagationPolicy: "Background" };
    await this.call(refOf(live), { method: "DELETE", body }, {}).catch(absentIfNotFound);
  }

  private async call(ref: ObjectRef, request: Omit<ApiRequest, "path">, options: WriteOptions): Promise<KubeObject> {
    const writes = request.method !== undefined && request.method !== "DELETE";
    const subresource = options.subresource ? `/${options.subresource}` : "";
    const reply = await this.request(ref, {
      ...request,
      path: resourcePath(await this.resource(ref), ref.namespace, ref.name) + subresource,
      query: {
        ...request.query,
        ...(writes && { fieldManager: FIELD_MANAGER }),
        ...(options.dryRun && { dryRun: "All" }),
      },
      accept: options.metadataOnly ? METADATA_ONLY : undefined,
      onWarning: options.onWarning,
    });
    return options.metadataOnly ? { ...reply, apiVersion: ref.apiVersion, kind: ref.kind } : reply;
  }

  private request(kind: KindRef, request: ApiRequest): Promise<JsonMap> {
    return this.transport.request({ ...request, signal: this.signal }).catch((error: unknown) => {
      throw this.explainNotFound(kind, error);
    });
  }

  /** The API server's own 404 without a Status means that it has no such path: discovery is out of date. */
  explainNotFound({ apiVersion, kind }: KindRef, error: unknown): unknown {
    if (!hasCode(error, 404) || error.isStatus || !error.hasAuditId) return error;
    this.discovery.forget(splitApiVersion(apiVersion).group);
    return new UnknownKindError(`the cluster does not serve ${kind} in ${apiVersion}`);
  }
}
