import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import type { AddressInfo, Server } from "node:net";
import { InputError, messageOf } from "../util/errors.js";
import type { Logger } from "./logger.js";
import type { Endpoint } from "./options.js";

export interface Answer {
  status: number;
  body: string;
  contentType?: string;
}

export type Route = (request: IncomingMessage, path: string) => Answer | Promise<Answer>;

export const NOT_FOUND: Answer = { status: 404, body: "not found\n" };

/** Serves `route`, and logs the address, which is the way to learn a port that was given as 0. */
export async function listen(
  name: string,
  server: Server,
  { host, port }: Endpoint,
  route: Route,
  logger: Logger,
): Promise<Server> {
  async function respond(request: IncomingMessage, response: ServerResponse): Promise<void> {
    let answer: Answer = { status: 500, body: "internal error\n" };
    try {
      answer = await route(request, request.url?.split("?")[0] ?? "");
    } catch (error) {
      logger.warn(`the ${name} server cannot answer`, { error: messageOf(error) });
    }
    response
      .writeHead(answer.status, { "content-type": answer.contentType ?? "text/plain; charset=utf-8" })
      .end(answer.body);
  }
  server.on("request", (request: IncomingMessage, response: ServerResponse) => void respond(request, response));
  await once(server.listen(port, host), "listening").catch((error: unknown) => {
    throw new InputError(`cannot start the ${name} server: ${messageOf(error)}`);
  });
  const bound = server.address() as AddressInfo;
  logger.info(`serving ${name}`, {
    address: `${bound.family === "IPv6" ? `[${bound.address}]` : bound.address}:${bound.port}`,
  });
  return server;
}
