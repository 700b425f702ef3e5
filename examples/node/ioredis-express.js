// ioredis: Express middleware that answers 429 after 5 requests a minute, and fails open in an outage.
import express from "express";
import { Redis, ReplyError } from "ioredis";
import { deadlineMs, headersFor, isOutage, port, url } from "./shared.js";

/** @import { Decision } from "./shared.js" */

const redis = new Redis(url, {
  commandTimeout: deadlineMs,
  enableOfflineQueue: false,
  // A call that was cut off may have been charged already.
  autoResendUnfulfilledCommands: false,
});
redis.on("error", failOpen).on("ready", () => console.log("connected"));

/**
 * @param {Error} error
 * @returns {undefined}
 */
function failOpen(error) {
  const isMistake = error instanceof ReplyError && !isOutage(error);
  if (isMistake) throw error;
  console.error(`failing open: ${error}`);
}

/**
 * @param {string} namespace the start of each key: ioredis gives `call` no `keyPrefix`
 * @param {...(string | number)} policy as `RL.LIMIT` takes it
 * @returns {express.RequestHandler}
 */
function rateLimit(namespace, ...policy) {
  return async (request, response, next) => {
    const reply = redis.call("RL.LIMIT", `${namespace}:${request.ip}`, ...policy);
    const decision = /** @type {Decision | undefined} */ (await reply.catch(failOpen));
    if (decision) response.setHeaders(headersFor(decision));
    if (decision?.[0] === 0) response.status(429).send("Too many requests\n");
    else next();
  };
}

express()
  .use(rateLimit("ioredis", 5, "1m"))
  .get("/", (_request, response) => response.send("Hello\n"))
  .listen(port, "127.0.0.1", (error) => {
    if (error) throw error;
    console.log(`listening on port ${port}`);
  });
