// relay.js FROM TO: passes connections on. Each end is a loopback port or the path of a Unix socket.
// Two relays that meet at a Unix socket let clients into the sandbox, which has no network link.
import { connect, createServer } from "node:net";

const [from, to] = process.argv
  .slice(2)
  .map((end) => (/^\d+$/.test(end) ? { host: "127.0.0.1", port: Number(end) } : { path: end }));

createServer({ noDelay: true }, (client) => {
  const server = connect({ ...to, noDelay: true });
  client.on("error", () => server.destroy()).pipe(server);
  server.on("error", () => client.destroy()).pipe(client);
}).listen(from);
