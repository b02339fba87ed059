import { cli } from "./cli.js";

/** A stack trace, or what is left of one. */
const TRACE = /^\s+at |TypeError|node:internal/m;

/** Runs commands on the bed's cluster as the user "operator-b", so that the audit log shows what they write. */
export function commandsOn(bed) {
  async function run(words, options = {}) {
    const { plane } = bed.cluster;
    const env = { KUBECONFIG: plane.writeKubeconfig(plane.tokens["operator-b"]), ...options.env };
    const result = await cli(words, { ...options, env });
    expect(result.stderr).not.toMatch(TRACE);
    return result;
  }
  async function ending(code, words, options) {
    const result = await run(words, options);
    expect(result).toMatchObject({ code, stderr: result.code === code ? result.stderr : "" });
    return result;
  }
  return {
    succeeds: (words, options) => ending(0, words, options),
    /** Resolves to standard error. */
    fails: async (words, options) => (await ending(1, words, options)).stderr,
    async writesOf(action) {
      const before = bed.writes(/^operator-b$/).length;
      await action();
      return bed.writes(/^operator-b$/).slice(before);
    },
  };
}
