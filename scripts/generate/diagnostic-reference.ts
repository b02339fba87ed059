import { ENTRY_CODES, ERROR_CODES, RENDER_CODES, REPORT_CODES, REVIEW_CODES } from "../../src/patch/codes.js";

function table(heading: string, codes: Record<string, readonly string[]>): string {
  const rows = Object.entries(codes).map(([code, cells]) => `| \`${code}\` | ${cells.join(" | ")} |`);
  return [`| Code | ${heading} | What to do |`, "| --- | --- | --- |", ...rows].join("\n");
}

export function diagnosticReference(): string {
  return `# Diagnostic codes

Each finding of \`lint\` and \`diff\` has one of these codes. Scripts may rely on the codes, but not on the wording of a
message. An error stops the Provider. A warning fails \`lint --strict\`, and a note never fails anything.

## Patch entries

\`allow: [CODE]\` on an entry silences a code of this section for that entry. When one entry overrides or hides another,
either of the two may allow it. The operator lists the warnings of the first table in \`status.patches\`, or in
\`status.warnings\` when a field such as \`manager\` caused them.

${table("The entry", REPORT_CODES)}

${table("Means", ENTRY_CODES)}

## Releases, images and variables

${table("Means", RENDER_CODES)}

## Reviews of a change

${table("Means", REVIEW_CODES)}

## Errors

An error cannot be allowed.

${table("Means", ERROR_CODES)}
`;
}
