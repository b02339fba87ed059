// Reads what a server answered: a file, JSON, a refusal or a link to the next page.
import type { IncomingHttpHeaders } from "node:http";
import { ProviderError, type ProviderErrorOptions } from "../../api/errors.js";
import { Mask } from "../../diff/mask.js";
import { asMap, asText, mapsIn, type Json } from "../../manifest/json.js";
import { within } from "../../util/errors.js";
import { decodeText, truncate } from "../../util/text.js";
import { digestLike } from "../digest.js";

export interface Reply {
  /** The address that was asked, before any redirect. */
  url: URL;
  status: number;
  headers: IncomingHttpHeaders;
  body: Buffer;
  /** Whether a redirect led to another origin. */
  fromAnotherHost: boolean;
  /** The credentials that were sent, which a server may quote back. */
  secrets: string[];
}

const MEANINGS: Record<number, string> = {
  401: "bad or missing credentials",
  403: "access denied",
  404: "not found",
  407: "a proxy wants credentials",
  429: "rate limit",
};
const LONGEST_MESSAGE = 300;

/** Without the query, which may be a signed token. */
export function shown(url: URL): string {
  return url.origin + url.pathname;
}

/** A download failed. A source can recover without any change to the Provider, so it is tried again. */
export function fetchError(message: string, options: ProviderErrorOptions = {}): ProviderError {
  return new ProviderError("ComponentsFetchError", message, { recovery: "retry", ...options });
}

export function headerOf({ headers }: Pick<Reply, "headers">, name: string): string {
  return [headers[name] ?? []].flat().join(", ");
}

export function retryAfterMs(reply: Reply): number | undefined {
  const header = headerOf(reply, "retry-after");
  const delay = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return Number.isNaN(delay) ? undefined : delay;
}

export function nextPage(reply: Reply): URL | undefined {
  const link = /<([^>]+)>[^<]*;\s*rel="?next\b/.exec(headerOf(reply, "link").slice(0, 8192))?.[1];
  return (link && URL.parse(link, reply.url.href)) || undefined;
}

/** The explanation in the body of a refusal, as one short line. Empty if it has none, or is a web page. */
export function serverMessage({ body, secrets }: Reply): string {
  const message = new Mask().addSecrets(secrets).redact(explanationIn(body.subarray(0, 65_536).toString()));
  return truncate(message.replace(/[\s\p{C}]+/gu, " ").trim(), LONGEST_MESSAGE);
}

/** Knows the forms of GitHub and GitLab, OCI registries, OAuth token services, S3, and plain text. */
function explanationIn(text: string): string {
  if (/^\s*</.test(text)) return /<Message>([^<]*)</.exec(text)?.[1] ?? "";
  try {
    const { message, errors, error_description, details, error } = asMap(JSON.parse(text) as Json);
    const listed = mapsIn(errors).map((one) => asText(one.message) || asText(one.code));
    return [message, listed.join("; "), error_description, details, error].map(asText).find(Boolean) ?? "";
  } catch {
    return text.includes("\ufffd") ? "" : text;
  }
}

/** The server's message in quotes, to follow a sentence of ours. */
export function quotedMessage(reply: Reply): string {
  const message = serverMessage(reply);
  return message && `: "${message}"`;
}

export function refusal(reply: Reply, hint = ""): ProviderError {
  const meaning = MEANINGS[reply.status];
  const answer = `${reply.status}${meaning ? ` (${meaning})` : ""}${quotedMessage(reply)}`;
  return fetchError(`${shown(reply.url)} answered ${answer}${hint && `; ${hint}`}`, {
    retryAfterMs: retryAfterMs(reply),
  });
}

/** The text of a release file. */
export function textOf(reply: Reply): string {
  if (reply.status !== 200) throw refusal(reply);
  const text = within(shown(reply.url), () => decodeText(reply.body));
  if (/^\s*</.test(text))
    throw fetchError(`${shown(reply.url)} answered with an HTML page, not YAML; is a login or proxy in the way?`);
  if (text.trim() === "") throw fetchError(`${shown(reply.url)} answered with an empty file`);
  return text;
}

export function jsonOf(reply: Reply): Json {
  const text = textOf(reply);
  try {
    return JSON.parse(text) as Json;
  } catch {
    throw fetchError(`${shown(reply.url)} did not answer with JSON`);
  }
}

export function verifyDigest(reply: Reply, digest: string): void {
  const actual = digestLike(digest, reply.body);
  if (actual !== digest) throw fetchError(`${shown(reply.url)} has digest ${actual}, but ${digest} was expected`);
}
