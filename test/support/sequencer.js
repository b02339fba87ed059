import Sequencer from "@jest/test-sequencer";

/** The longest suites start first, and the quick ones fill the gaps at the end. */
const FIRST = [/pods\/(?:rollouts|kills)/, /rollout\/model/, /test\/(?:cluster|pods|packaging)\//, /./];
const rank = ({ path }) => FIRST.findIndex((pattern) => pattern.test(path));

export default class extends Sequencer {
  sort(tests) {
    return super.sort(tests).sort((a, b) => rank(a) - rank(b));
  }
}
