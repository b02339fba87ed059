import type { IncomingMessage } from "node:http";
import { promisify } from "node:util";
import { brotliDecompress, unzip } from "node:zlib";
import { messageOf } from "../../util/errors.js";
import { tooLarge } from "../release.js";
import { fetchError, shown } from "./reply.js";

const DECODERS = new Map([
  ["gzip", promisify(unzip)],
  ["x-gzip", promisify(unzip)],
  ["deflate", promisify(unzip)],
  ["br", promisify(brotliDecompress)],
]);

const decoderOf = ({ headers }: IncomingMessage): ReturnType<typeof DECODERS.get> =>
  DECODERS.get(headers["content-encoding"]?.toLowerCase() ?? "");

/** Whether a cut would be noticed. A body that merely ends when the connection closes looks whole wherever it ends. */
export function marksItsEnd(response: IncomingMessage): boolean {
  const { headers } = response;
  return "content-length" in headers || "transfer-encoding" in headers || decoderOf(response) !== undefined;
}

/** The whole body, decompressed. A cut one throws a plain Error, which is worth another attempt. */
export async function readBody(
  url: URL,
  response: IncomingMessage,
  maxBytes: number,
  onProgress: (bytes: number) => void,
): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  let isTooLarge = Number(response.headers["content-length"]) > maxBytes;
  try {
    for await (const chunk of response as AsyncIterable<Buffer>) {
      size += chunk.length;
      isTooLarge ||= size > maxBytes;
      if (isTooLarge) break;
      chunks.push(chunk);
      onProgress(size);
    }
    if (!isTooLarge) {
      const [body, decode] = [Buffer.concat(chunks), decoderOf(response)];
      return decode && size > 0 ? await decode(body, { maxOutputLength: maxBytes }) : body;
    }
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ERR_BUFFER_TOO_LARGE")
      throw fetchError(`${shown(url)} is ${tooLarge(maxBytes)} after decompression`);
    throw new Error(`the reply was cut short (${messageOf(error)})`);
  }
  throw fetchError(`${shown(url)} is ${tooLarge(maxBytes)}`);
}
