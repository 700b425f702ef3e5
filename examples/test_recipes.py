"""Runs each recipe against real servers. `examples/check` sets up what it needs."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import unittest
from http.client import HTTPConnection
from pathlib import Path

HERE = Path(__file__).parent
PATIENCE = 60


def wait_for(what, probe):
    deadline = time.monotonic() + PATIENCE
    while not (value := probe()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.05)
    return value


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Recipe(unittest.TestCase):
    def setUp(self):
        self.redis_port = self.reserve_port()
        self.url = f"redis://127.0.0.1:{self.redis_port}"
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def reserve_port(self):
        """Bound but not listening: our servers can take it, and nobody else is given it."""
        claim = self.enterContext(socket.socket())
        claim.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        claim.bind(("127.0.0.1", 0))
        return claim.getsockname()[1]

    def spawn(self, command, log, **env):
        output = self.enterContext((self.folder / log).open("w"))
        process = subprocess.Popen(
            command, stdout=output, stderr=output, env=os.environ | env
        )
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process

    def start_redis(self, *args, module=True):
        command = [os.environ["REDIS_SERVER"], "--bind", "127.0.0.1", "--save", ""]
        command += ["--port", str(self.redis_port), "--dir", self.folder, *args]
        if module:
            command += ["--loadmodule", os.environ["RATELIMIT_MODULE"]]
        self.redis = self.spawn(command, "redis.log")
        log = self.folder / "redis.log"
        wait_for("the server", lambda: "Ready to accept" in log.read_text())

    def cli(self, *args):
        command = ["redis-cli", "-u", self.url, "-e", *args]
        subprocess.run(command, check=True, capture_output=True)


class WebRecipe:
    """What all three web recipes must do."""

    connects_early = True

    def start_app(self, connected=True):
        self.port = self.reserve_port()
        env = {"REDIS_URL": self.url, "PORT": str(self.port)}
        self.app = self.spawn(self.command, "app.log", **env)
        wait_for("the app", lambda: listens(self.port) or self.app.poll() is not None)
        if connected and self.connects_early:
            wait_for("its connection", lambda: "connected" in self.log())

    def log(self):
        return (self.folder / "app.log").read_text()

    def get(self):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        self.addCleanup(connection.close)
        connection.request("GET", "/")
        return connection.getresponse()

    def assert_fails_open(self):
        response = self.get()
        self.assertEqual((response.status, response.read()), (200, b"Hello\n"))
        self.assertIsNone(response.getheader("RateLimit-Limit"))

    def wait_until_limited(self):
        wait_for("a limited reply", lambda: self.get().getheader("RateLimit-Limit"))

    def test_the_sixth_request_gets_429_with_headers(self):
        self.start_redis()
        self.start_app()
        responses = [self.get() for _ in range(6)]
        self.assertEqual([each.status for each in responses], [200] * 5 + [429])
        remaining = [each.getheader("RateLimit-Remaining") for each in responses]
        self.assertEqual(remaining, list("432100"))
        self.assertEqual(responses[0].getheader("RateLimit-Limit"), "5")
        self.assertEqual(responses[0].getheader("RateLimit-Reset"), "60")
        self.assertIsNone(responses[0].getheader("Retry-After"))
        self.assertIn(int(responses[5].getheader("Retry-After")), range(1, 61))

    def test_a_block_for_ever_names_no_time(self):
        self.start_redis()
        self.cli("RL.BLOCK", f"{self.namespace}:127.0.0.1", "FOREVER")
        self.start_app()
        response = self.get()
        self.assertEqual(response.status, 429)
        self.assertIsNone(response.getheader("Retry-After"))
        self.assertIsNone(response.getheader("RateLimit-Reset"))

    def test_outages_fail_open_and_end(self):
        self.start_app(connected=False)
        self.assert_fails_open()
        self.start_redis()
        self.wait_until_limited()
        self.redis.send_signal(signal.SIGSTOP)
        self.assert_fails_open()
        self.redis.send_signal(signal.SIGCONT)
        self.wait_until_limited()
        self.redis.kill()
        self.redis.wait()
        self.assert_fails_open()

    def test_a_full_server_fails_open(self):
        self.start_redis("--maxmemory", "1")
        self.start_app()
        self.assert_fails_open()

    def test_a_server_that_refuses_writes_fails_open(self):
        self.start_redis("--min-replicas-to-write", "1")
        self.start_app()
        self.assert_fails_open()

    def test_a_missing_module_is_an_error(self):
        self.start_redis(module=False)
        self.start_app()
        self.assertEqual(self.get().status, 500)

    def test_a_wrong_password_does_not_fail_open(self):
        self.start_redis("--requirepass", "right")
        self.url = self.url.replace("//", "//:wrong@")
        self.start_app(connected=False)
        if self.connects_early:
            self.assertNotEqual(self.app.wait(PATIENCE), 0)
            self.assertIn("WRONGPASS", self.log())
        else:
            self.assertEqual(self.get().status, 500)


class NodeRedis(WebRecipe, Recipe):
    command = ("node", HERE / "node/node-redis.js")
    namespace = "node-redis"


class IoredisExpress(WebRecipe, Recipe):
    command = ("node", HERE / "node/ioredis-express.js")
    namespace = "ioredis"


class RedisPy(WebRecipe, Recipe):
    command = (sys.executable, HERE / "python/redis_py.py")
    namespace = "redis-py"
    connects_early = False


class RedisCli(Recipe):
    def limited(self, window="1m"):
        result = subprocess.run(
            [HERE / "shell/limited", "a key", "2", window, "echo", "it ran"],
            env=os.environ | {"REDIS_URL": self.url},
            capture_output=True,
            text=True,
            check=False,
        )
        return result.returncode, result.stdout

    def test_the_third_run_is_refused(self):
        self.start_redis()
        runs = [self.limited() for _ in range(3)]
        self.assertEqual(runs, [(0, "it ran\n"), (0, "it ran\n"), (75, "")])

    def test_outages_fail_open(self):
        self.assertEqual(self.limited(), (0, "it ran\n"))
        self.start_redis("--maxmemory", "1")
        self.assertEqual(self.limited(), (0, "it ran\n"))
        self.redis.send_signal(signal.SIGSTOP)
        self.assertEqual(self.limited(), (0, "it ran\n"))

    def test_a_server_that_refuses_writes_fails_open(self):
        self.start_redis("--min-replicas-to-write", "1")
        self.assertEqual(self.limited(), (0, "it ran\n"))

    def test_a_password_may_be_in_the_url(self):
        self.start_redis("--requirepass", "secret")
        self.url = self.url.replace("//", "//default:secret@")
        self.assertEqual([self.limited()[0] for _ in range(3)], [0, 0, 75])

    def test_mistakes_run_nothing(self):
        self.start_redis()
        self.assertEqual(self.limited(window="1M"), (78, ""))
        self.cli("CONFIG", "SET", "requirepass", "secret")
        self.assertEqual(self.limited(), (78, ""))


if __name__ == "__main__":
    unittest.main()
