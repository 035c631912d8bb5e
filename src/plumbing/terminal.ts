/** For text that a program wrote: nothing in it may move the cursor, hide, or start a new line. */
export function visibleLine(text: string): string {
  return text.replace(
    /[\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu,
    (each) => `\\u{${each.codePointAt(0)?.toString(16)}}`,
  );
}

export function visibleJson(value: unknown): string {
  return visibleLine(JSON.stringify(value));
}
