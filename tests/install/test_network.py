"""Only a download that the user asked for makes a request. The hub is a mock on loopback."""

import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import constants

from fishannot.ml.hub import SAM
from tests.helpers import SPECIES_NETWORK, write_patterned

# Loaded by each Python process, children included. It refuses the request, so nothing leaves this machine.
SITE_CUSTOMIZE = """
import sys

def refuse_other_hosts(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host != "127.0.0.1":
        with open({log!r}, "a") as log:
            print(event, host, file=log)
        raise PermissionError(host)

sys.addaudithook(refuse_other_hosts)
"""


class MockHub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append((self.path, self.headers["User-Agent"]))
        self.send_response(200)
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", hashlib.sha256(self.path.encode()).hexdigest())
        self.send_header("Content-Length", "2")
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(b"{}")

    def log_message(self, *_):
        pass


@pytest.fixture
def record_requests(tmp_path, broken):
    """Run Python with these arguments, and return the (path, user agent) of each request to the hub."""
    log = tmp_path / "other-hosts.log"
    log.touch()
    server = HTTPServer(("127.0.0.1", 0), MockHub)
    server.requests = []
    thread = threading.Thread(target=server.serve_forever)
    thread.start()
    opt_outs = ("HF_", "DISABLE_TELEMETRY", "DO_NOT_TRACK", "USE_HUB_KERNELS")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(opt_outs)}
    environment["PYTHONPATH"] = broken(sitecustomize=SITE_CUSTOMIZE.format(log=str(log)))
    environment["HF_ENDPOINT"] = f"http://127.0.0.1:{server.server_port}"
    environment["HF_HOME"] = str(tmp_path / "hub-home")
    environment["no_proxy"] = "127.0.0.1"

    def run(*arguments, **variables):
        command = [sys.executable, *map(str, arguments)]
        result = subprocess.run(command, env=environment | variables, capture_output=True, encoding="utf-8")
        assert log.read_text() == ""
        assert result.returncode == 0, result.stdout + result.stderr
        return server.requests

    yield run
    server.shutdown()
    thread.join()
    server.server_close()


def test_doctor_makes_no_request(record_requests):
    assert record_requests("-m", "fishannot", "doctor") == []


def test_cached_models_make_no_request(record_requests, needs, tmp_path):
    needs(SAM, SPECIES_NETWORK)
    write_patterned(tmp_path / "input" / "a.mp4", ["barred", "spotted"])
    code = """if True:
        import sys, fishannot
        from fishannot.segmentation.sam import Sam
        fishannot.train_species(*sys.argv[1:], fishannot.SpeciesSettings(tune=False))
        assert not Sam()._network.use_kernels  # on a GPU, those are code from the hub
    """
    requests = record_requests("-c", code, tmp_path / "input", tmp_path / "model", HF_HUB_CACHE=constants.HF_HUB_CACHE)
    assert requests == []


def test_a_download_requests_only_the_models_files_and_only_once(record_requests):
    code = """if True:
        from huggingface_hub import hf_hub_download  # a user's script may have imported it first
        from fishannot.ml.hub import hub_folder
        assert hub_folder("owner/model") == hub_folder("owner/model")
    """
    requests = record_requests("-c", code)
    expected_paths = 2 * ["/owner/model/resolve/main/config.json"] + 2 * ["/owner/model/resolve/main/model.safetensors"]
    assert [path for path, _ in requests] == expected_paths
    assert not any("torch/" in user_agent for _, user_agent in requests)
