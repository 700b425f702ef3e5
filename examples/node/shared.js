// What both recipes need: their settings, the headers, and which errors may fail open.

export const url = process.env.REDIS_URL ?? "";
if (!url) throw new Error("set REDIS_URL, such as redis://127.0.0.1:6379");

export const port = Number(process.env.PORT ?? 3000);
export const deadlineMs = 800;

/** @typedef {[allowed: number, limit: number, remaining: number, waitMs: number, resetMs: number]} Decision */

/**
 * A time of -1 means never, and gets no header.
 * @param {Decision} decision
 * @returns {Map<string, number>}
 */
export function headersFor([allowed, limit, remaining, waitMs, resetMs]) {
  const headers = new Map([
    ["RateLimit-Limit", limit],
    ["RateLimit-Remaining", remaining],
  ]);
  if (resetMs >= 0) headers.set("RateLimit-Reset", Math.ceil(resetMs / 1000));
  if (!allowed && waitMs >= 0) headers.set("Retry-After", Math.ceil(waitMs / 1000));
  return headers;
}

/**
 * Whether an error reply is an outage. Any other is a mistake, such as a wrong password or a
 * missing module, and failing open on it would switch the limit off for good.
 * @param {Error} reply
 * @returns {boolean}
 */
export function isOutage(reply) {
  return /^(LOADING|READONLY|OOM|BUSY|MISCONF|NOREPLICAS|MASTERDOWN|ERR max number)\b/.test(reply.message);
}
