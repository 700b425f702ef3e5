"""redis-py: WSGI middleware that answers 429, and fails open in an outage.

For Flask, `app.wsgi_app = rate_limit(app.wsgi_app, "api", 5, "1m")`.
"""

import logging
import math
import os
from collections.abc import Iterable
from typing import Any, NamedTuple
from wsgiref.simple_server import make_server
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import redis
from redis import exceptions
from redis.backoff import NoBackoff
from redis.retry import Retry

OUTAGES = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.ReadOnlyError,
    exceptions.OutOfMemoryError,
    exceptions.MasterDownError,
)
# Outages that redis-py has no class for.
REFUSALS = ("BUSY ", "MISCONF ", "NOREPLICAS ")

log = logging.getLogger(__name__)
client = redis.Redis.from_url(
    os.environ["REDIS_URL"],
    socket_timeout=0.8,
    socket_connect_timeout=0.8,
    # A call that was cut off may have been charged already.
    retry=Retry(NoBackoff(), 0),
)


class Decision(NamedTuple):
    allowed: int
    limit: int
    remaining: int
    wait_ms: int
    reset_ms: int

    def headers(self) -> list[tuple[str, str]]:
        """A time of -1 means never, and gets no header."""
        fields = {"RateLimit-Limit": self.limit, "RateLimit-Remaining": self.remaining}
        if self.reset_ms >= 0:
            fields["RateLimit-Reset"] = math.ceil(self.reset_ms / 1000)
        if not self.allowed and self.wait_ms >= 0:
            fields["Retry-After"] = math.ceil(self.wait_ms / 1000)
        return [(name, str(value)) for name, value in fields.items()]


def limit(key: str, *policy: str | int) -> Decision | None:
    """None in an outage. A mistake, such as a missing module, raises."""
    try:
        return Decision(*client.execute_command("RL.LIMIT", key, *policy))
    except exceptions.AuthenticationError:
        raise  # A ConnectionError to redis-py, but a mistake to us.
    except redis.RedisError as error:
        if not (isinstance(error, OUTAGES) or str(error).startswith(REFUSALS)):
            raise
        log.warning("failing open: %s", error)
        return None


def rate_limit(
    app: WSGIApplication, namespace: str, *policy: str | int
) -> WSGIApplication:
    def limited(environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        decision = limit(f"{namespace}:{environ['REMOTE_ADDR']}", *policy)
        if decision is None:
            return app(environ, start)
        if not decision.allowed:
            start("429 Too Many Requests", decision.headers())
            return [b"Too many requests\n"]

        def start_with_headers(
            status: str, headers: list[tuple[str, str]], exc_info: Any = None
        ) -> Any:
            return start(status, headers + decision.headers(), exc_info)

        return app(environ, start_with_headers)

    return limited


def hello(_environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
    start("200 OK", [("Content-Type", "text/plain")])
    return [b"Hello\n"]


if __name__ == "__main__":
    port = int(os.environ.get("PORT", "3000"))
    server = make_server("127.0.0.1", port, rate_limit(hello, "redis-py", 5, "1m"))
    print(f"listening on port {port}", flush=True)
    server.serve_forever()
