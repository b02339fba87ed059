/** A seeded source of numbers from 0 up to 1: a linear congruential generator, of which the high bits are used. */
export function seeded(seed) {
  let state = BigInt(seed);
  const random = () => {
    state = BigInt.asUintN(64, state * 6364136223846793005n + 1442695040888963407n);
    return Number(state >> 11n) / 2 ** 53;
  };
  random();
  return Object.assign(random, { pick: (items) => items[Math.floor(random() * items.length)] });
}
