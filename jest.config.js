export default {
  roots: ["<rootDir>/test"],
  testMatch: ["**/*.test.ts"],
  extensionsToTreatAsEsm: [".ts"],
  transform: { "\\.ts$": "<rootDir>/test/support/transform.js" },
  moduleNameMapper: {
    // client-node's typed APIs, which would add seconds to each suite. The executable leaves them out too.
    "^\\./gen/index\\.js$": "<rootDir>/scripts/bundle/left-out.js",
    "^(\\.{1,2}/.*)\\.js$": "$1",
  },
  globalSetup: "<rootDir>/test/support/global-setup.js",
  // Cluster suites mostly wait, so three at a time suit even a two-core machine.
  maxWorkers: 3,
  testSequencer: "<rootDir>/test/support/sequencer.js",
  workerIdleMemoryLimit: "1GB",
  testTimeout: 180_000,
};
