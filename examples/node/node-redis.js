// node-redis: a server that answers 429 after 5 requests a minute, and fails open in an outage.
import { createServer } from "node:http";
import { createClient, ErrorReply } from "redis";
import { deadlineMs, headersFor, isOutage, port, url } from "./shared.js";

/** @import { Decision } from "./shared.js" */

// Without the offline queue, a call fails at once while there is no connection.
const redis = createClient({ url, disableOfflineQueue: true });
redis.on("error", tolerateOutage).on("ready", () => console.log("connected"));
void redis.connect();

/**
 * @param {unknown} error
 * @returns {undefined}
 */
function tolerateOutage(error) {
  if (error instanceof ErrorReply && !isOutage(error)) throw error;
  console.error(`failing open: ${error}`);
}

/**
 * @param {string} id
 * @returns {Promise<Decision | undefined>} nothing in an outage
 */
async function limit(id) {
  /** @type {Promise<Decision>} */
  const decision = redis.sendCommand(["RL.LIMIT", `node-redis:${id}`, "5", "1m"]);
  /** @type {NodeJS.Timeout | undefined} */
  let timer;
  // The library's own timeout ends once the command is written, so it misses a frozen server.
  /** @type {Promise<never>} */
  const deadline = new Promise((_, reject) => {
    timer = setTimeout(() => reject(new Error("no reply in time")), deadlineMs);
  });
  return Promise.race([decision, deadline])
    .catch(tolerateOutage)
    .finally(() => clearTimeout(timer));
}

createServer(async (request, response) => {
  try {
    const decision = await limit(request.socket.remoteAddress ?? "unknown");
    if (decision) response.setHeaders(headersFor(decision));
    if (decision?.[0] === 0) response.writeHead(429).end("Too many requests\n");
    else response.end("Hello\n");
  } catch (error) {
    console.error(error);
    response.writeHead(500).end();
  }
}).listen(port, "127.0.0.1", () => console.log(`listening on port ${port}`));
