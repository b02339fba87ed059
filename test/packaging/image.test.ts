import {
  chmodSync,
  cpSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { Daemon } from "../../scripts/testbed/process.js";
import { program } from "../../scripts/testbed/programs.js";
import { folderWith, output } from "../support/cli.js";
import { eventually, labelPatch, secret, useCluster } from "../support/cluster.js";
import { copyOfSources, helm } from "../support/install.js";
import { describeWith, shared } from "../support/needs.js";
import { core, preload } from "../support/releases.js";

const SPACE = "capi-operator-system";
const REPOSITORY = "registry.example/provider-operator";
const { version } = JSON.parse(readFileSync("package.json", "utf8"));
const ARCHIVE = `provider-operator-image-${version}.tar`;
const CHART = `provider-operator-chart-${version}.tgz`;

describeWith(
  "buildah",
  "helm",
  "shared",
  "root",
  "THOROUGH=1",
)("npm run release", () => {
  const bed = useCluster({ operator: false });
  let env, release, running;
  const buildah = async (...args) => (await output(program("buildah"), args, { env })).trim();

  /** No registry is asked: the base is this machine's Node.js, npm and shell. */
  async function buildBase() {
    const container = await buildah("from", "scratch");
    const root = await buildah("mount", container);
    const copy = (from, to = from) => cpSync(realpathSync(from), join(root, to), { recursive: true });
    for (const [from, to] of [[process.execPath, "/usr/bin/node"], ["/bin/sh"], ["/usr/bin/env"]]) {
      copy(from, to);
      for (const [library] of (await output("ldd", [from])).matchAll(/\/\S+(?= \(0x)/g)) {
        for (const place of [library, `/usr/lib/${library.split("/").at(-1)}`]) copy(library, place);
      }
    }
    copy(dirname(dirname(realpathSync(program("npm")))), "/usr/lib/npm");
    symlinkSync("/usr/lib/npm/bin/npm-cli.js", join(root, "usr/bin/npm"));
    mkdirSync(join(root, "tmp"), { recursive: true });
    const registry = (await output("npm", ["config", "get", "registry"])).trim();
    await buildah(
      "config",
      "--env=PATH=/usr/bin:/bin",
      "--env=npm_config_offline=true",
      "--env=npm_config_cache=/cache",
      `--env=npm_config_registry=${registry}`,
      container,
    );
    await buildah("commit", "--rm", container, "base");
  }

  // buildah does not pass a signal on, so the operator gets it by the id that it logs.
  function stopOperator() {
    const pid = /"pid":(\d+)/.exec(running?.output ?? "")?.[1];
    if (pid && running.child.exitCode === null) process.kill(Number(pid), "SIGTERM");
    return pid ? running.exited : running?.stop();
  }
  afterAll(stopOperator);

  beforeAll(async () => {
    const storage = `[storage]\ndriver = "vfs"\ngraphroot = "${folderWith()}"\nrunroot = "${folderWith()}"\n`;
    env = { BUILDAH_ISOLATION: "chroot", CONTAINERS_STORAGE_CONF: join(folderWith({ conf: storage }), "conf") };
    await buildBase();
    const cwd = copyOfSources();
    // The image is built with no network, so this also puts whatever it will install in npm's cache.
    await output("npm", ["ci", "--ignore-scripts", "--prefer-offline", "--no-audit"], { cwd });
    const cache = (await output("npm", ["config", "get", "cache"])).trim();
    const bases = ["--build-arg=BUILD_IMAGE=base", "--build-arg=RUNTIME_IMAGE=base"];
    const flags = [`--image=${REPOSITORY}`, "--", "--pull-never", ...bases, `--volume=${cache}:/cache`];
    const PATH = [process.env.PATH, dirname(program("helm")), dirname(program("kubectl"))].join(delimiter);
    await output("npm", ["run", "release", "--", ...flags], { cwd, env: { ...env, PATH } });
    release = join(cwd, "release");
  }, 900_000);

  test("writes four files and their checksums, and its manifest and chart name its image", async () => {
    const checked = await output("sha256sum", ["--check", "SHA256SUMS"], { cwd: release });
    const files = ["install.yaml", `provider-operator-${version}.tgz`, CHART, ARCHIVE];
    expect(checked).toBe(files.map((file) => `${file}: OK\n`).join(""));
    expect(readFileSync(join(release, "install.yaml"), "utf8")).toContain(`image: ${REPOSITORY}:${version}\n`);
    expect(await helm(["template", join(release, CHART)])).toContain(`image: "${REPOSITORY}:${version}"`);
  });

  test("its image installs the core release as the shipped ServiceAccount, follows a rotated token, and stops on SIGTERM", async () => {
    const container = await buildah("from", "--quiet", `docker-archive:${join(release, ARCHIVE)}`);
    const { config } = JSON.parse(await buildah("inspect", container)).OCIv1;
    const app = join(await buildah("mount", container), "app");
    expect(config.User).toBe("65532:65532");
    expect(readdirSync(app).sort()).toEqual(["LICENSE", "config", "dist", "package.json"]);
    expect(parseInt(await output("du", ["--summarize", "--bytes", app]))).toBeLessThanOrEqual(10_000_000);

    await bed.kubectl(`apply --server-side -f ${join(release, "install.yaml")}`);
    await bed.cluster.installCrds(shared("releases", "cert-manager.crds.yaml"));
    const account = folderWith({ "ca.crt": readFileSync(bed.cluster.plane.caFile), namespace: SPACE });
    chmodSync(account, 0o755);
    async function issueToken(name) {
      await bed.put(secret(name, {}, SPACE));
      writeFileSync(
        join(account, "token"),
        (
          await bed.kubectl(
            `create token provider-operator -n ${SPACE} --bound-object-kind=Secret --bound-object-name=${name}`,
          )
        ).trim(),
      );
    }
    await issueToken("first");
    const pod = [
      `--volume=${account}:/var/run/secrets/kubernetes.io/serviceaccount:ro`,
      "--env=KUBERNETES_SERVICE_HOST=127.0.0.1",
      `--env=KUBERNETES_SERVICE_PORT=${bed.cluster.plane.port}`,
    ];
    const flags = ["--leader-elect", "--health-addr=127.0.0.1:0", "--diagnostics-address=127.0.0.1:0"];
    running = new Daemon(
      program("buildah"),
      ["run", ...pod, container, "--", ...config.Entrypoint, ...config.Cmd, ...flags],
      env,
    );
    await eventually(() => expect(running.output).toContain("watching Providers"));
    await preload(bed, core());
    await bed.put(core());
    await bed.until(core());

    const old = bed.cluster.plane.writeKubeconfig(readFileSync(join(account, "token"), "utf8"));
    await issueToken("second");
    await bed.kubectl(`delete secret first -n ${SPACE}`);
    await eventually(
      () => expect(bed.kubectl(["--kubeconfig", old, "get", "coreproviders", "-A"])).rejects.toThrow("logged in"),
      { intervalMs: 1000 },
    );
    await bed.put(core({ patches: [labelPatch("Service", { token: "second" })] }));
    await bed.until(core());

    expect(await stopOperator()).toBe(0);
  }, 600_000);
});
