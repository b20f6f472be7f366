// Numbers and times as people read them.

export const count = (n) => n.toLocaleString("en");

/** Rounded, so it is only for a figure that is no limit, and no part of a sum. */
export const roughly = (n) => (n < 10000 ? count(n) : n.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 }));

export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** Small sums keep their fractions of a cent, since most calls cost less than one and their sum must add up. */
export function usd(amount = 0, digits = amount >= 100 ? 2 : amount >= 1 ? 4 : amount >= 0.0001 ? 6 : 9) {
  return amount.toLocaleString("en", { style: "currency", currency: "USD", maximumFractionDigits: digits });
}

export const milliseconds = (ms) => (ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`);

const relative = new Intl.RelativeTimeFormat("en", { style: "short" });

export function ago(time) {
  const seconds = (new Date(time) - Date.now()) / 1000;
  if (seconds > 60 * 86400) return "on " + new Date(time).toISOString().slice(0, 10);
  for (const [unit, size] of [["day", 86400], ["hour", 3600], ["minute", 60]]) {
    if (Math.abs(seconds) >= size) return relative.format(Math.round(seconds / size), unit);
  }
  return seconds > 2 ? "in under a minute" : "just now";
}

/** The UTC day, as budgets count days. */
export const day = (daysAgo = 0) => new Date(Date.now() - daysAgo * 86400e3).toISOString().slice(0, 10);

export const shortDay = (text) => new Date(text).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" });

export const sum = (rows, field) => rows.reduce((total, row) => total + (row[field] ?? 0), 0);
