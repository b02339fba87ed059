/** V8 makes a substring of this length or more as a view of its parent. */
const SHORTEST_VIEW = 13;

/**
 * A copy that shares nothing with the text that it was cut from. One short view would keep a whole release's text in
 * memory, and at two bytes a character if that text has a single character beyond Latin-1.
 */
export function detach(text: string): string {
  return text.length < SHORTEST_VIEW ? text : Buffer.from(text).toString();
}
