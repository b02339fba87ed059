import { readFileSync } from "node:fs";
import { join } from "node:path";
import { program } from "../../scripts/testbed/programs.js";
import { readDocument } from "../../src/manifest/yaml/read.js";
import { Metrics } from "../../src/operator/metrics.js";
import { exec, folderWith } from "../support/cli.js";
import { template } from "../support/install.js";
import { describeWith, testInput } from "../support/needs.js";

const read = (name) => readFileSync(`config/chart/monitoring/${name}`, "utf8");
const { rules } = readDocument(read("alerts.yaml")).groups[0];
const queries = JSON.parse(read("dashboard.json")).panels.flatMap(({ targets }) => targets.map(({ expr }) => expr));

test("each alert links to its runbook", () => {
  for (const { alert, annotations } of rules) {
    expect(annotations.runbook_url).toBe(`docs/runbooks.md#${alert.toLowerCase()}`);
    expect(readFileSync("docs/runbooks.md", "utf8")).toContain(`\n## ${alert}\n`);
  }
});

test("the alerts and the dashboard read only metrics that the operator has", () => {
  const metrics = new Metrics();
  metrics.observe({}, 1, {});
  const names = [...queries, ...rules.map(({ expr }) => expr)].flatMap((text) =>
    text.match(/(provider|controller)_\w+/g),
  );
  expect(metrics.registry.getMetricsAsArray().map(({ name }) => name)).toEqual(expect.arrayContaining(names));
});

describeWith("promtool")("promtool", () => {
  test("accepts the rules, and the dashboard's queries", async () => {
    const recorded = queries.map((text, at) => ({ record: `q${at}`, expr: text.replace("$__rate_interval", "5m") }));
    const folder = folderWith({ "q.json": JSON.stringify({ groups: [{ name: "q", rules: recorded }] }) });
    const files = ["config/chart/monitoring/alerts.yaml", join(folder, "q.json")];
    expect(await exec(program("promtool"), ["check", "rules", ...files])).toMatchObject({ code: 0, stderr: "" });
  });

  test("sees each alert fire when it should, and only then", async () => {
    const result = await exec(program("promtool"), ["test", "rules", testInput("monitoring", "alerts-test.yaml")]);
    expect(result).toMatchObject({ code: 0, stderr: "" });
  });
});

describeWith("helm")("the chart", () => {
  test("ships the rules and the dashboard, and has them scraped with the Providers' own namespaces", async () => {
    const monitoring = { serviceMonitor: true, alerts: "true", dashboard: true, labels: { release: "x" } };
    const objects = await template({ monitoring: { ...monitoring, docsUrl: "https://example.com/docs/" } });
    const [rule, monitor, service, configMap] = ["PrometheusRule", "ServiceMonitor", "Service", "ConfigMap"].map(
      (kind) => objects.find((one) => one.kind === kind),
    );
    expect(rule.metadata.labels).toEqual({ release: "x" });
    expect(rule.spec.groups[0].rules).toEqual(
      rules.map(({ annotations, ...rest }) => ({
        ...rest,
        annotations: { ...annotations, runbook_url: `https://example.com/${annotations.runbook_url}` },
      })),
    );
    expect(monitor.spec).toMatchObject({
      selector: { matchLabels: service.metadata.labels },
      endpoints: [{ port: service.spec.ports[0].name, honorLabels: true, scheme: "https" }],
    });
    expect(configMap).toMatchObject({
      metadata: { labels: { grafana_dashboard: "1" } },
      data: { "provider-operator.json": read("dashboard.json") },
    });
  });
});
