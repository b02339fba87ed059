import { createHash } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Daemon, eventually, freePorts } from "../../scripts/testbed/process.js";
import { program } from "../../scripts/testbed/programs.js";
import { metadataYaml, sampleProvider } from "../../scripts/testbed/sample.js";
import { cli, folderWith, output } from "../support/cli.js";
import { describeWith } from "../support/needs.js";
import { downloader } from "../support/download.js";
import { answer, loopbackCertificate, serve } from "../support/servers.js";

const components = (name) => `{apiVersion: v1, kind: ConfigMap, metadata: {name: ${name}}}`;

const pull = downloader("oci");

describeWith("docker-registry", "oras")("a real registry", () => {
  const LOGIN = { OCI_USERNAME: "user", OCI_PASSWORD: "password" };
  // The bcrypt hash of "password".
  const HTPASSWD = "user:$2b$05$abcdefghijklmnopqrstuuWG29KuyeAicPCJODk1zjyGvyQUU2awu\n";
  const daemons = [];
  let open, secured, folder, digest;

  async function startRegistry(port, settings) {
    const config = {
      version: 0.1,
      storage: { filesystem: { rootdirectory: join(folder, `data-${port}`) } },
      ...settings,
      http: { addr: `127.0.0.1:${port}`, ...settings.http },
    };
    writeFileSync(join(folder, `${port}.json`), JSON.stringify(config));
    const daemon = new Daemon(program("docker-registry"), ["serve", join(folder, `${port}.json`)]);
    daemons.push(daemon);
    await eventually(() => daemon.output.includes("listening on"));
    return `127.0.0.1:${port}`;
  }

  const push = (reference, ...args) =>
    output(program("oras"), ["push", "--no-tty", `--registry-config=${folder}/logins.json`, reference, ...args], {
      cwd: folder,
    });

  beforeAll(async () => {
    const { key, cert } = await loopbackCertificate();
    const files = {
      "metadata.yaml": metadataYaml(),
      "components.yaml": components("general"),
      "infrastructure-demo-v1.1.0-components.yaml": components("specific"),
    };
    folder = folderWith({ ...files, "tls.key": key, "tls.crt": cert, htpasswd: HTPASSWD });
    const ports = await freePorts(2);
    open = await startRegistry(ports[0], {});
    secured = await startRegistry(ports[1], {
      http: { tls: { certificate: join(folder, "tls.crt"), key: join(folder, "tls.key") } },
      auth: { htpasswd: { realm: "test", path: join(folder, "htpasswd") } },
    });
    digest = /Digest: (\S+)/.exec(await push(`${open}/team/p:v1.0.0,edge`, "--plain-http", ...Object.keys(files)))[1];
    await push(`${open}/team/p:v1.2.0`, "--plain-http", "metadata.yaml");
    await push(
      `${secured}/p:v1.0.0`,
      "--ca-file=tls.crt",
      "--username=user",
      "--password=password",
      ...Object.keys(files),
    );
  });
  afterAll(() => Promise.all(daemons.map((daemon) => daemon.stop())));

  test("by version, by tag and by digest, preferring the most specific file", async () => {
    const from = async (ending, version) =>
      (({ version, components }) => [version, components])(await pull(`http://${open}/team/p${ending}`, version));
    expect(await from("", "v1.0.0")).toEqual(["v1.0.0", components("general")]);
    expect(await from(":v1.0.0")).toEqual(["v1.0.0", components("general")]);
    expect(await from(":edge", "v1.1.0")).toEqual(["v1.1.0", components("specific")]);
    expect(await from(`@${digest}`, "v1.0.0")).toEqual(["v1.0.0", components("general")]);
  });

  test("names a missing version, tag or file", async () => {
    await expect(pull(`http://${open}/team/p:edge`)).rejects.toThrow("set spec.version");
    await expect(pull(`http://${open}/team/p`, "v9.0.0")).rejects.toThrow("404");
    await expect(pull(`http://${open}/team/p`, "v1.2.0")).rejects.toThrow("components.yaml");
  });

  test("with TLS and a password", async () => {
    expect((await pull(`oci://${secured}/p`, "v1.0.0", LOGIN)).components).toBe(components("general"));
    await expect(pull(`${secured}/p`, "v1.0.0")).rejects.toThrow("OCI_USERNAME");
    await expect(pull(`${secured}/p`, "v1.0.0", { ...LOGIN, OCI_PASSWORD: "wrong" })).rejects.toThrow("401");
    await expect(pull(`${secured}/p`, "v1.0.0", LOGIN, { ca: undefined })).rejects.toThrow("caSecret");
  });

  test("a blob that was altered in the registry's store is refused", async () => {
    const hash = createHash("sha256").update(components("specific")).digest("hex");
    const blobs = join(folder, `data-${open.split(":")[1]}`, "docker/registry/v2/blobs/sha256", hash.slice(0, 2), hash);
    writeFileSync(join(blobs, readdirSync(blobs)[0]), components("tampered"));
    await expect(pull(`http://${open}/team/p:edge`, "v1.1.0")).rejects.toThrow(`sha256:${hash} was expected`);
  });

  describe("publish", () => {
    const PUBLISHED = { demo: "v1.0.0", other: "v1.0.0", newer: "v1.1.0+build" };
    const releaseFiles = Object.entries(PUBLISHED).flatMap(([name, version]) => [
      [`releases/infrastructure-${name}/${version}/metadata.yaml`, metadataYaml()],
      [`releases/infrastructure-${name}/${version}/infrastructure-components.yaml`, components(`${name}-é`)],
    ]);
    function publish(repository, names, env) {
      const providers = names.map((name) => sampleProvider(name, { version: PUBLISHED[name] }));
      const files = { ...Object.fromEntries(releaseFiles), "p.yaml": providers };
      return cli(`publish -f p.yaml ${repository} --releases releases`, { files, env });
    }
    const oras = (...args) =>
      output(program("oras"), [...args, "--plain-http", `--registry-config=${folder}/logins.json`]);

    test("writes each version as a tag that oras and a Provider can read, and keeps what a tag holds", async () => {
      expect((await publish(`http://${open}/mirror`, ["other"])).code).toBe(0);
      const first = await publish(`http://${open}/mirror`, ["demo", "newer"]);
      expect(first.stdout).toMatch(/^\S+\/mirror:v1.0.0@sha256:\w{64}\n\S+\/mirror:v1.1.0_build@sha256:\w{64}\n$/);
      expect(await publish(`http://${open}/mirror`, ["demo", "newer"])).toEqual(first);

      const manifest = JSON.parse(await oras("manifest", "fetch", `${open}/mirror:v1.0.0`));
      expect([manifest.artifactType, manifest.layers[0].mediaType]).toEqual([
        "application/vnd.acme.config",
        "application/vnd.test.file",
      ]);
      const pulled = folderWith();
      await oras("pull", "--no-tty", `${open}/mirror:v1.0.0`, "--output", pulled);
      expect(readdirSync(pulled)).toHaveLength(4);
      expect(readFileSync(join(pulled, "infrastructure-other-v1.0.0-components.yaml"), "utf8")).toBe(
        components("other-é"),
      );
      for (const reference of [`http://${open}/mirror`, first.stdout.split("\n")[0]])
        expect((await pull(reference, "v1.0.0")).components).toBe(components("demo-é"));
    });

    test("with a tag, TLS and a password, puts all in one artifact", async () => {
      const trust = { SSL_CERT_FILE: join(folder, "tls.crt") };
      expect(await publish(`${secured}/all:bundle`, ["demo"], trust)).toMatchObject({
        code: 1,
        stderr: expect.stringContaining("set OCI_USERNAME and OCI_PASSWORD"),
      });
      const { stdout } = await publish(`${secured}/all:bundle`, ["demo", "newer"], { ...trust, ...LOGIN });
      expect(stdout).toMatch(/^\S+\/all:bundle@sha256:\w{64}\n$/);
      expect((await pull(`${secured}/all:bundle`, "v1.0.0", LOGIN)).components).toBe(components("demo-é"));
    });

    test("copies from the Provider's own source, and refuses a digest as the target", async () => {
      const files = { "p.yaml": [sampleProvider("demo", { fetchConfig: { oci: `http://${open}/team/p` } })] };
      expect((await cli(`publish http://${open}/copy -f p.yaml`, { files })).stderr).toBe("");
      expect((await pull(`http://${open}/copy`, "v1.0.0")).components).toBe(components("general"));
      expect((await cli(`publish -f p.yaml http://${open}/copy@${digest}`, { files })).stderr).toContain(
        "REPOSITORY must be",
      );
    });
  });

  describe("behind a token service", () => {
    /** Passes on to the open registry whatever carries the right token. */
    async function startGate(tokenRoute) {
      const gate = await serve({ "/token": tokenRoute });
      const challenge = answer(401, {
        "www-authenticate": `Bearer realm="${gate.url}/token",service="gate",scope="repository:team/p:pull"`,
      });
      gate.server.removeAllListeners("request").on("request", async (request, response) => {
        if (request.url.startsWith("/token")) return tokenRoute(response, request);
        if (request.headers.authorization !== "Bearer granted") return challenge(response);
        const reply = await fetch(`http://${open}${request.url}`, { headers: { accept: request.headers.accept } });
        response
          .writeHead(reply.status, { "content-type": reply.headers.get("content-type") })
          .end(Buffer.from(await reply.arrayBuffer()));
      });
      return gate;
    }

    test.each([
      [{}, /^GET \/token\?service=gate&scope=repository%3Ateam%2Fp%3Apull undefined $/],
      [LOGIN, new RegExp(`^GET .* Basic ${btoa("user:password")} $`)],
      [{ OCI_REFRESH_TOKEN: "again" }, /^POST .*grant_type=refresh_token.*refresh_token=again/],
      [{ OCI_ACCESS_TOKEN: "granted" }, /^$/],
    ])("with %j", async (credentials, exchange) => {
      const asked = [];
      const gate = await startGate(async (response, request) => {
        asked.push(
          `${request.method} ${request.url} ${request.headers.authorization} ${Buffer.concat(await request.toArray())}`,
        );
        response.end('{"access_token": "granted"}');
      });
      expect((await pull(`${gate.host}/team/p`, "v1.0.0", credentials)).components).toBe(components("general"));
      expect(asked.join("\n")).toMatch(exchange);
    });
  });
});
