import { execFile } from "node:child_process";
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Daemon, eventually, freePorts, GO_SETTINGS } from "./process.js";
import { program } from "./programs.js";

export interface ControlPlaneOptions {
  /** Controllers for kube-controller-manager to run. It is not started without any. */
  controllers?: readonly string[];
  apiServerFlags?: readonly string[];
}

export interface AuditEvent {
  verb: string;
  requestURI: string;
  user: { username: string };
  objectRef?: { resource: string; subresource?: string; namespace?: string; name?: string };
  responseStatus?: { code: number };
}

/** Administrators with names of their own, so that the audit log tells them apart. */
const USERS = ["admin", "operator", "operator-b"] as const;
export type User = (typeof USERS)[number];

const AUDIT_POLICY = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["RequestReceived"],
  rules: [{ level: "None", users: ["admin", "system:apiserver"] }, { level: "Metadata" }],
};

/** A real etcd and kube-apiserver on loopback, in a temporary folder. */
export class ControlPlane {
  readonly folder = mkdtempSync(join(tmpdir(), "provider-operator-"));
  readonly caFile = join(this.folder, "certs", "apiserver.crt");
  readonly tokens = Object.fromEntries(USERS.map((user) => [user, randomUUID()])) as Record<User, string>;
  /** The administrator's kubeconfig. */
  kubeconfig = "";
  port = 0;
  etcdUrl = "";
  /** What has been read of the audit log. */
  private readonly audited = { bytes: 0, events: [] as AuditEvent[] };
  private etcdFlags: string[] = [];
  private etcd: Daemon | undefined;
  private apiServer: Daemon | undefined;
  private readonly others: Daemon[] = [];

  private constructor(private readonly options: ControlPlaneOptions) {}

  static async start(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
    const plane = new ControlPlane(options);
    try {
      await plane.boot();
      return plane;
    } catch (error) {
      await plane.stop();
      throw error;
    }
  }

  get url(): string {
    return `https://127.0.0.1:${this.port}`;
  }

  writeKubeconfig(token: string, server = this.url): string {
    const cluster = server.startsWith("https:")
      ? { "certificate-authority": this.caFile }
      : { "insecure-skip-tls-verify": true };
    const config = {
      apiVersion: "v1",
      kind: "Config",
      clusters: [{ name: "local", cluster: { server, ...cluster } }],
      users: [{ name: "local", user: { token } }],
      contexts: [{ name: "local", context: { cluster: "local", user: "local" } }],
      "current-context": "local",
    };
    return this.write(`kubeconfig-${randomUUID()}`, JSON.stringify(config));
  }

  /** Runs kubectl as the administrator. Rejects with what it printed when it fails. */
  kubectl(args: readonly string[], input = ""): Promise<string> {
    const flags = ["--kubeconfig", this.kubeconfig, "--cache-dir", join(this.folder, "kubectl-cache")];
    return new Promise((resolve, reject) => {
      const child = execFile(
        program("kubectl"),
        [...flags, ...args],
        { maxBuffer: 2 ** 28, env: { ...process.env, ...GO_SETTINGS } },
        (error, stdout, stderr) =>
          error ? reject(new Error(`kubectl ${args.join(" ")}: ${stderr}`)) : resolve(stdout),
      );
      child.stdin?.on("error", () => undefined).end(input);
    });
  }

  /** Every request not made by the administrator, oldest first. */
  auditLog(): AuditEvent[] {
    const unread = readFileSync(join(this.folder, "audit.log")).subarray(this.audited.bytes);
    const whole = unread.subarray(0, unread.lastIndexOf("\n") + 1);
    for (const line of whole.toString().split("\n").slice(0, -1))
      this.audited.events.push(JSON.parse(line) as AuditEvent);
    this.audited.bytes += whole.length;
    return [...this.audited.events];
  }

  async restartApiServer(): Promise<void> {
    await this.apiServer?.stop();
    await this.startApiServer();
  }

  /** Copies etcd's files, and returns a function that takes the cluster back to that moment. */
  async backUp(): Promise<() => Promise<void>> {
    const [data, copy] = [join(this.folder, "etcd"), join(this.folder, `backup-${randomUUID()}`)];
    const replace = async (from: string, to: string): Promise<void> => {
      await this.apiServer?.stop();
      await this.etcd?.stop("SIGTERM");
      rmSync(to, { recursive: true, force: true });
      cpSync(from, to, { recursive: true });
      this.etcd = new Daemon(program("etcd"), this.etcdFlags, GO_SETTINGS);
      await this.startApiServer();
    };
    await replace(data, copy);
    return () => replace(copy, data);
  }

  async stop(): Promise<void> {
    await Promise.all([this.apiServer, this.etcd, ...this.others].map(async (daemon) => daemon?.stop()));
    rmSync(this.folder, { recursive: true, force: true });
  }

  private write(name: string, content: string): string {
    const path = join(this.folder, name);
    writeFileSync(path, content, { mode: 0o600 });
    return path;
  }

  private async boot(): Promise<void> {
    const [port = 0, clientPort, peerPort] = await freePorts(3);
    const peerUrl = `http://127.0.0.1:${peerPort}`;
    this.port = port;
    this.etcdUrl = `http://127.0.0.1:${clientPort}`;
    this.kubeconfig = this.writeKubeconfig(this.tokens.admin);
    const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    this.write("sa.key", privateKey.export({ type: "sec1", format: "pem" }).toString());
    this.write("tokens.csv", USERS.map((user) => `${this.tokens[user]},${user},${user},system:masters\n`).join(""));
    this.write("audit-policy.json", JSON.stringify(AUDIT_POLICY));
    this.etcdFlags = [
      `--data-dir=${join(this.folder, "etcd")}`,
      `--listen-client-urls=${this.etcdUrl}`,
      `--advertise-client-urls=${this.etcdUrl}`,
      `--listen-peer-urls=${peerUrl}`,
      `--initial-advertise-peer-urls=${peerUrl}`,
      `--initial-cluster=default=${peerUrl}`,
      "--unsafe-no-fsync",
      "--log-level=error",
    ];
    this.etcd = new Daemon(program("etcd"), this.etcdFlags, GO_SETTINGS);
    await this.startApiServer();
    const { controllers = [] } = this.options;
    if (controllers.length === 0) return;
    const flags = [`--kubeconfig=${this.kubeconfig}`, "--secure-port=0", "--leader-elect=false"];
    this.others.push(
      new Daemon(program("kube-controller-manager"), [...flags, `--controllers=${controllers.join(",")}`]),
    );
  }

  private async startApiServer(): Promise<void> {
    const file = (name: string): string => join(this.folder, name);
    const server = new Daemon(
      program("kube-apiserver"),
      [
        `--etcd-servers=${this.etcdUrl}`,
        `--secure-port=${this.port}`,
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        `--cert-dir=${file("certs")}`,
        `--token-auth-file=${file("tokens.csv")}`,
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        `--service-account-key-file=${file("sa.key")}`,
        `--service-account-signing-key-file=${file("sa.key")}`,
        // Releases register webhooks by Service. These two keep the server from dialling an address off this host.
        "--service-cluster-ip-range=127.1.0.0/16",
        "--enable-aggregator-routing",
        `--audit-policy-file=${file("audit-policy.json")}`,
        `--audit-log-path=${file("audit.log")}`,
        "--audit-log-maxsize=2000",
        ...(this.options.apiServerFlags ?? []),
      ],
      GO_SETTINGS,
    );
    this.apiServer = server;
    const settled = async (): Promise<unknown> => server.child.exitCode ?? this.kubectl(["get", "--raw", "/readyz"]);
    await eventually(settled, { intervalMs: 250, timeoutMs: 120_000 });
    if (server.child.exitCode !== null) throw new Error(`kube-apiserver stopped:\n${server.output.slice(-2000)}`);
  }
}
