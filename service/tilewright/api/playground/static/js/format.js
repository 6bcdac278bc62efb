// Figures as people read them.

const TIME_UNITS = [[1, "s"], [1e-3, "ms"], [1e-6, "µs"], [1e-9, "ns"]];
const BYTE_UNITS = [[1e9, "GB"], [1e6, "MB"], [1e3, "kB"]];

export const number = (value) => (value >= 99.95 ? value.toFixed(0) : value.toPrecision(3));

export const count = (amount, noun) => `${amount} ${noun}${amount === 1 ? "" : "s"}`;

export function duration(seconds, digits = number) {
  const [size, unit] = TIME_UNITS.find(([size]) => seconds >= size) ?? TIME_UNITS.at(-1);
  return `${digits(seconds / size)}\u00a0${unit}`;
}

export function bytes(amount) {
  const [size, unit] = BYTE_UNITS.find(([size]) => amount >= size) ?? [];
  return size ? `${number(amount / size)} ${unit}` : count(amount, "byte");
}

export const percent = (share) => `${(100 * share).toFixed(share < 0.0995 ? 1 : 0)}%`;

/** Without trailing zeros, for an axis. */
export const round = (value) => String(Number(value.toPrecision(3)));

export const assignments = (params) => Object.entries(params).map(([name, value]) => `${name}=${value}`).join(" ");
