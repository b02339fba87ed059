import { asText, mapsIn, type JsonMap } from "../manifest/json.js";
import { getAt } from "../manifest/path.js";

export interface StatusCause {
  reason: string;
  field: string;
  message: string;
}

/** An error reply, from the API server or from something in front of it. */
export class ApiError extends Error {
  override name = "ApiError";
  readonly causes: StatusCause[];
  /** Whether the body was a Kubernetes Status. A load balancer with no backend answers 404 too, but not with one. */
  readonly isStatus: boolean;

  constructor(
    readonly code: number,
    status: JsonMap,
    /** Whether the reply had the Audit-Id header, which the API server adds to all of its own. */
    readonly hasAuditId = false,
  ) {
    const isStatus = status.kind === "Status";
    const sender = isStatus || hasAuditId ? "the API server" : "something in front of the API server";
    super((isStatus && asText(status.message)) || `${sender} answered ${code}`);
    this.isStatus = isStatus;
    this.causes = mapsIn(getAt(status, ["details", "causes"])).map(({ reason, field, message }) => ({
      reason: asText(reason),
      field: asText(field),
      message: asText(message),
    }));
  }
}

/** No answer from the API server. A write may have landed all the same. */
export class ConnectionError extends Error {
  override name = "ConnectionError";
}

/** The cluster serves no such kind at this version. */
export class UnknownKindError extends Error {
  override name = "UnknownKindError";
}

/** An object changed between a read and the write that was based on it. Reading it again clears this. */
export class ConflictError extends Error {
  override name = "ConflictError";
}

export function hasCode(error: unknown, ...codes: number[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code);
}

export function isConflict(error: unknown): boolean {
  return error instanceof ConflictError || hasCode(error, 409);
}

/** Whether the API server itself says that the object does not exist. */
export function isNotFound(error: unknown): boolean {
  return hasCode(error, 404) && error.isStatus;
}

/** Whether the same read may succeed a moment later, with nothing changed. */
export function isTransient(error: unknown): boolean {
  if (!(error instanceof ApiError)) return error instanceof ConnectionError;
  return !error.isStatus || error.code >= 429;
}

/** For `.catch`. */
export function absentIfNotFound(error: unknown): undefined {
  if (isNotFound(error)) return undefined;
  throw error;
}

/** Options of `retry` for an action that reads an object, and writes it back on condition that it has not changed. */
export const ON_CONFLICT = { attempts: 5, delayMs: (error: unknown) => (isConflict(error) ? 0 : undefined) };
