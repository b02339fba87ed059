import https from "node:https";
import net from "node:net";
import type { SecureVersion } from "node:tls";

async function createSecureServer(minVersion: SecureVersion | undefined): Promise<https.Server> {
  // It is CommonJS, of which the bundle makes only a default export.
  const { generate } = (await import("selfsigned")).default;
  const name = [{ name: "commonName", value: "provider-operator" }];
  const { private: key, cert } = await generate(name, { keyType: "ec", algorithm: "sha256" });
  const server = https.createServer({ key, cert, minVersion });
  // This server is handed its sockets, and Node.js starts to time out slow requests only at this event.
  server.emit("listening");
  return server;
}

/**
 * A server that speaks HTTPS and emits "request". As in controller-runtime, its certificate only encrypts, and scrapers
 * do not verify it. The certificate is made at the first connection, since making it would take a third of the start.
 */
export function createSelfSignedServer(minVersion: SecureVersion | undefined): net.Server {
  let secure: Promise<https.Server> | undefined;
  const listener = net.createServer({ pauseOnConnect: true }, (socket) => {
    socket.on("error", () => socket.destroy());
    secure ??= createSecureServer(minVersion).then((server) =>
      server.on("request", (request, response) => listener.emit("request", request, response)),
    );
    void secure.then((server) => server.emit("connection", socket));
  });
  return listener;
}
