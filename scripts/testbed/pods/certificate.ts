import { isIP } from "node:net";
import { generate } from "selfsigned";

export interface Certificate {
  key: string;
  cert: string;
}

/** A server certificate for these host names and addresses, which is its own authority. */
export async function certificateFor(hosts: readonly string[]): Promise<Certificate> {
  const altNames = hosts.map((host) =>
    isIP(host) ? { type: 7 as const, ip: host } : { type: 2 as const, value: host },
  );
  const { private: key, cert } = await generate([{ name: "commonName", value: "test bed" }], {
    keyType: "ec",
    algorithm: "sha256",
    extensions: [
      { name: "basicConstraints", cA: true },
      { name: "subjectAltName", altNames },
    ],
  });
  return { key, cert };
}
