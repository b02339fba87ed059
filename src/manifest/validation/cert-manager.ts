import type { Schema } from "../schema/schema.js";

// Nearly every provider ships a Certificate and an Issuer, and none ships their CRDs. These are the fields of
// cert-manager v1.19. A map that is left open here is not checked.

const string: Schema = { type: "string" };
const boolean: Schema = { type: "boolean" };
const integer: Schema = { type: "integer" };
const open: Schema = { type: "object" };
const listOf = (items: Schema): Schema => ({ type: "array", items });
const strings = listOf(string);
const stringMap: Schema = { type: "object", additionalProperties: string };
const choice = (...values: string[]): Schema => ({ type: "string", enum: values });
const map = (properties: Record<string, Schema>, ...required: string[]): Schema => ({
  type: "object",
  properties,
  required,
});
const all = (schema: Schema, ...fields: string[]): Record<string, Schema> =>
  Object.fromEntries(fields.map((field) => [field, schema]));

const usage = choice(
  ...["signing", "digital signature", "content commitment", "key encipherment", "key agreement", "data encipherment"],
  ...["cert sign", "crl sign", "encipher only", "decipher only", "any", "server auth", "client auth", "code signing"],
  ...["email protection", "s/mime", "ipsec end system", "ipsec tunnel", "ipsec user", "timestamping", "ocsp signing"],
  ...["microsoft sgc", "netscape sgc"],
);

const certificate = map(
  {
    ...all(string, "secretName", "commonName", "literalSubject", "duration", "renewBefore", "signatureAlgorithm"),
    ...all(strings, "dnsNames", "emailAddresses", "ipAddresses", "uris"),
    ...all(boolean, "isCA", "encodeUsagesInRequest"),
    ...all(integer, "renewBeforePercentage", "revisionHistoryLimit"),
    ...all(open, "keystores", "nameConstraints"),
    otherNames: listOf(open),
    usages: listOf(usage),
    issuerRef: map(all(string, "group", "kind", "name"), "name"),
    additionalOutputFormats: listOf(map({ type: choice("DER", "CombinedPEM") }, "type")),
    privateKey: map({
      algorithm: choice("RSA", "ECDSA", "Ed25519"),
      encoding: choice("PKCS1", "PKCS8"),
      rotationPolicy: choice("Never", "Always"),
      size: integer,
    }),
    secretTemplate: map(all(stringMap, "annotations", "labels")),
    subject: map({
      ...all(strings, "countries", "localities", "organizationalUnits", "organizations", "postalCodes", "provinces"),
      streetAddresses: strings,
      serialNumber: string,
    }),
  },
  "issuerRef",
  "secretName",
);

const issuer = map({
  selfSigned: map({ crlDistributionPoints: strings }),
  ca: map(
    { secretName: string, ...all(strings, "crlDistributionPoints", "issuingCertificateURLs", "ocspServers") },
    "secretName",
  ),
  acme: { ...open, required: ["privateKeySecretRef", "server"] },
  vault: { ...open, required: ["auth", "path", "server"] },
  venafi: { ...open, required: ["zone"] },
});

const ENVELOPE = { apiVersion: string, kind: string, metadata: { $ref: "meta.v1.ObjectMeta" }, status: open };

/** By `<apiVersion>/<kind>`. */
export const CERT_MANAGER_SCHEMAS: Record<string, Schema> = {
  "cert-manager.io/v1/Certificate": map({ ...ENVELOPE, spec: certificate }),
  "cert-manager.io/v1/Issuer": map({ ...ENVELOPE, spec: issuer }, "spec"),
  "cert-manager.io/v1/ClusterIssuer": map({ ...ENVELOPE, spec: issuer }, "spec"),
};
