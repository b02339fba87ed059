import { asList, asText, mapsIn } from "../../json.js";
import {
  allOf,
  between,
  cidr,
  dns1035Label,
  dnsLabel,
  dnsSubdomain,
  ipAddress,
  labelKey,
  maxItems,
  oneOf,
  portNumber,
  portNumberOrName,
  text,
  type Format,
} from "../formats.js";
import {
  both,
  exactlyOne,
  forbidden,
  has,
  ifPresent,
  is,
  isPresent,
  not,
  optional,
  refuse,
  required,
  unique,
  when,
  type RuleTable,
} from "../rule.js";
import { labels, named } from "./metadata.js";

const isClusterIp = is("type", "", "ClusterIP");
const isHeadless = is("clusterIP", "None");
const clusterIp: Format = (value) => (value === "None" ? undefined : ipAddress(value));
const externalIp = allOf(
  ipAddress,
  text(/^(?!127\.|169\.254\.|0\.0\.0\.0$|::1?$)/, "must not be a loopback or link-local address"),
);

export const NETWORK_RULES: RuleTable = {
  "core.v1.Service": [named(dns1035Label), required("spec")],
  "core.v1.ServiceSpec": [
    ...labels("selector"),
    when(both(not(isHeadless), not(is("type", "ExternalName"))), required("ports")),
    when(({ ports }) => mapsIn(ports).length > 1, required("ports.*.name")),
    unique("ports.*.name"),
    optional("clusterIP", clusterIp),
    optional("clusterIPs", maxItems(2)),
    required("clusterIPs.*", clusterIp),
    refuse(
      "clusterIPs",
      ({ clusterIP, clusterIPs }) => asList(clusterIPs).length > 0 && asList(clusterIPs)[0] !== clusterIP,
      "must start with the value of clusterIP",
    ),
    required("ipFamilies.*", oneOf("IPv4", "IPv6")),
    unique("ipFamilies.*"),
    required("externalIPs.*", externalIp),
    refuse(
      "clusterIP",
      both(isHeadless, is("type", "NodePort", "LoadBalancer")),
      "can be None only for the type ClusterIP",
    ),
    when(isClusterIp, forbidden("ports.*.nodePort", "needs the type NodePort or LoadBalancer")),
    when(
      both(not(is("type", "NodePort", "LoadBalancer")), not(both(isClusterIp, has("externalIPs")))),
      forbidden("externalTrafficPolicy", "needs the type NodePort or LoadBalancer, or externalIPs"),
    ),
    when(
      not(both(is("type", "LoadBalancer"), is("externalTrafficPolicy", "Local"))),
      forbidden("healthCheckNodePort", "needs the type LoadBalancer and externalTrafficPolicy: Local"),
    ),
    when(
      not(is("type", "LoadBalancer")),
      forbidden("loadBalancerSourceRanges", "needs the type LoadBalancer"),
      ...["loadBalancerClass", "allocateLoadBalancerNodePorts"].map((field) =>
        refuse(field, isPresent(field), "needs the type LoadBalancer"),
      ),
    ),
    required("loadBalancerSourceRanges.*", (value) => cidr(asText(value).trim())),
    ifPresent("loadBalancerClass", labelKey),
    when(
      is("type", "ExternalName"),
      required("externalName", (value) => dnsSubdomain(asText(value).replace(/\.$/, ""))),
      ...["clusterIP", "ipFamilies", "ipFamilyPolicy"].map((field) =>
        forbidden(field, "cannot be set for the type ExternalName"),
      ),
    ),
    when(
      is("sessionAffinity", "ClientIP"),
      ifPresent("sessionAffinityConfig.clientIP.timeoutSeconds", between(1, 86400)),
    ),
    ifPresent("trafficDistribution", oneOf("PreferClose", "PreferSameZone", "PreferSameNode")),
  ],
  "core.v1.ServicePort": [
    required("port", portNumber),
    optional("name", dnsLabel),
    optional("targetPort", portNumberOrName),
    optional("nodePort", portNumber),
    ifPresent("appProtocol", labelKey),
  ],

  "networking.v1.NetworkPolicy": [named()],
  "networking.v1.NetworkPolicySpec": [optional("policyTypes", maxItems(2))],
  "networking.v1.NetworkPolicyPort": [
    ifPresent("port", portNumberOrName),
    ifPresent("endPort", portNumber),
    refuse(
      "endPort",
      ({ port, endPort }) => typeof endPort === "number" && !(typeof port === "number" && port <= endPort),
      "needs a port number that is not above it",
    ),
  ],
  "networking.v1.NetworkPolicyPeer": [
    when(not(has("podSelector")), exactlyOne("namespaceSelector", "ipBlock")),
    when(has("podSelector"), forbidden("ipBlock", "cannot be set beside podSelector")),
  ],
  "networking.v1.IPBlock": [required("cidr", cidr), required("except.*", cidr)],
};
