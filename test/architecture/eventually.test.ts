import { eventually } from "../../scripts/testbed/process.js";

const briefly = (check) => eventually(check, { timeoutMs: 20, intervalMs: 1 });

test.each([undefined, null, false])("a wait does not pass on %s", async (value) => {
  await expect(briefly(() => value)).rejects.toThrow(`still ${value}`);
});

test("a wait passes on a value, or on an assertion that holds", async () => {
  const answers = [undefined, false, 0];
  expect(await eventually(() => answers.shift(), { intervalMs: 1 })).toBe(0);
  await expect(briefly(() => expect(answers).toEqual([]))).resolves.toBeUndefined();
});
