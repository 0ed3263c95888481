// JSON that keeps integers beyond 2^53, such as 64-bit ids, exactly as they were written.

// V8 searches for this ten times faster than for `\d{16}`.
const LONG_NUMBER = new RegExp('(?<![\\w."])' + "\\d".repeat(16));

function keepDigits(_key, value, context) {
  const isRounded = typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source);
  return isRounded ? JSON.rawJSON(context.source) : value;
}

// A reviver makes parsing several times slower.
export const parse = (text) => JSON.parse(text, LONG_NUMBER.test(text) ? keepDigits : undefined);

export const pretty = (value) => JSON.stringify(value, null, 2);

/** An object or an array. */
export const isNested = (value) => typeof value === "object" && value !== null && !JSON.isRawJSON?.(value);

export const isObject = (value) => isNested(value) && !Array.isArray(value);

export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

export const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);
