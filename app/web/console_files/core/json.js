// JSON that keeps every digit. A number that a double cannot hold stays as its source text.

const SAFE_DIGITS = 15;

export const parse = (text) =>
  JSON.parse(text, (_, value, { source }) =>
    typeof value === "number" && isAltered(value, source) ? JSON.rawJSON(source) : value,
  );

export const pretty = (value) => JSON.stringify(value, null, 2);

export const isSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/** The name that JSON Schema has for a value's type. */
export function typeOf(value) {
  if (value === null) return "null";
  if (Array.isArray(value)) return "array";
  return JSON.isRawJSON(value) ? "number" : typeof value;
}

const isAltered = (value, source) =>
  !Number.isFinite(value) || (source.length > SAFE_DIGITS && String(value) !== source);
