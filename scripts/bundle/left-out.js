// Stands in for the parts of @kubernetes/client-node that are never called here, which are nearly all of its size: the
// typed APIs, and its clients for fetch, OIDC and proxies.
function leftOut() {
  throw new Error("this part of @kubernetes/client-node is not in the executable");
}

export {
  leftOut as createConfiguration,
  leftOut as ServerConfiguration,
  leftOut as Headers,
  leftOut as discovery,
  leftOut as refreshTokenGrant,
  leftOut as HttpProxyAgent,
  leftOut as HttpsProxyAgent,
  leftOut as SocksProxyAgent,
};
