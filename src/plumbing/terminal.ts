// Our messages quote servers, programs and file names. They are escaped here, as they leave.

const INVISIBLE = /[\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

/** Nothing in it can move the cursor, hide, or start a line. The escapes keep JSON valid. */
export function visibleLine(text: string): string {
  const escape = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(INVISIBLE, (each) => each.split("").map(escape).join(""));
}

/** Keeps line breaks, but only the first line starts at the margin, so no other can pose as ours. */
export function visibleText(text: string): string {
  const lines = text.split(/\r?\n/).map(visibleLine);
  return lines.join("\n").replaceAll(/\n(?! {2})/g, "\n  ");
}

/** Off a terminal a message may reach a log, where no call's input belongs. */
export const mayShowInputs = (): boolean => process.stderr.isTTY;

export function processWarning(text: string): void {
  process.emitWarning(visibleLine(text), "SealrunWarning");
}
