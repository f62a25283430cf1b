import os
import shutil
import signal
import socket
import ssl
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil
import pytest
from distributed import Security

import fishannot
from fishannot import AnnotateSettings, Cluster, FishannotError
from fishannot.cli import main
from fishannot.files import data_folder
from fishannot.jobs.tls import isolate_tls_errors
from tests.dask_cluster import LOOPBACK, dask_cluster

ALONE = AnnotateSettings(workers=1)


def test_two_workers_of_which_one_is_killed_give_what_one_process_gives(long_school, short_parts, tmp_path):
    expected = fishannot.annotate(long_school[0], tmp_path / "alone.csv", ALONE)
    with dask_cluster(2) as (address, client, workers):

        def kill(_, progress):
            names = {place: each["name"] for place, each in client.scheduler_info()["workers"].items()}
            busy = [names[place] for place, tasks in client.processing().items() if tasks and place in names]
            if progress.done and len(busy) == 2 and not killed:
                killed.append(progress.done)
                workers[busy[0]].kill()

        killed = []
        [report] = fishannot.annotate_all(long_school[0], tmp_path, cluster=Cluster(address), on_progress=kill)
        assert killed[0] < 300 and len(client.nthreads()) == 1
        assert report.path.read_bytes() == expected.path.read_bytes() and report.tracks > 5

        # The workers see another file under the name, as when a folder is not shared.
        video = shutil.copy(long_school[0], tmp_path / "mine.mp4")
        swap = lambda *_: video.write_bytes(b"other")  # noqa: E731
        [report] = fishannot.annotate_all(video, tmp_path, cluster=Cluster(address), on_progress=swap)
        assert "mine.mp4" in report.failures[0] and not report.path.exists()


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    """An sbatch that runs its script here, and keeps a copy."""
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "sbatch").write_text(
        f'#!/bin/sh\ncp "$1" "{folder}/job"\nsetsid sh "{folder}/job" >/dev/null 2>&1 &\necho $! | tee "{folder}/pid"\n'
    )
    (folder / "scancel").write_text(f'#!/bin/sh\ntouch "{folder}/cancelled"\n')
    for program in folder.iterdir():
        program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    yield folder
    with suppress(OSError):
        os.killpg(int((folder / "pid").read_text()), signal.SIGKILL)


@pytest.mark.skipif(sys.platform != "linux", reason="Slurm is for Linux")
def test_slurm_jobs_use_tls_and_everything_listens_on_loopback(reef, slurm, tmp_path):
    listening, on_ctrl_c = set(), signal.getsignal(signal.SIGINT)

    def look(*_):
        with suppress(psutil.Error, OSError, ValueError):
            job = psutil.Process(int((slurm / "pid").read_text()))
            for process in (psutil.Process(), job, *job.children(recursive=True)):
                listening.update(x.laddr for x in process.net_connections() if x.status == psutil.CONN_LISTEN)

    cluster = Cluster(slurm={"cores": 1, "queue": "short", "gpus": 1})
    [report] = fishannot.annotate_all(reef[0], tmp_path, cluster=cluster, on_progress=look)
    assert report.failures == []
    assert report.path.read_bytes() == fishannot.annotate(reef[0], tmp_path / "alone.csv").path.read_bytes()
    script = (slurm / "job").read_text()
    assert all(x in script for x in (f"tls://{LOOPBACK}:", "--tls-key", "#SBATCH -p short", "#SBATCH --gpus=1"))
    assert len(listening) >= 3 and {each.ip for each in listening} == {LOOPBACK}
    assert signal.getsignal(signal.SIGINT) is on_ctrl_c
    assert (slurm / "cancelled").exists() and not list((data_folder() / "slurm").iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="Slurm is for Linux")
def test_a_slurm_job_that_never_starts_times_out_and_is_cancelled(reef, slurm, tmp_path, capfd):
    (slurm / "sbatch").write_text("#!/bin/sh\necho 1\n")
    assert main(["annotate", str(reef[0]), "--out", str(tmp_path), "--slurm", "timeout_minutes=0.001"]) == 1
    assert "no Slurm job connected within timeout_minutes=0.001" in capfd.readouterr().err
    assert (slurm / "cancelled").exists() and not (tmp_path / "reef.csv").exists()


def connect_tls_pair(stack):
    security = Security.temporary()
    server_context = security.get_listen_args("scheduler")["ssl_context"]
    client_context = security.get_connection_args("worker")["ssl_context"]
    server, client = socket.socketpair()
    with ThreadPoolExecutor(1) as pool:
        accepted = pool.submit(server_context.wrap_socket, server, server_side=True)
        return stack.enter_context(client_context.wrap_socket(client)), stack.enter_context(accepted.result())


def test_a_broken_tls_connection_does_not_break_another_on_the_same_thread():
    isolate_tls_errors()
    with ExitStack() as stack:
        healthy, healthy_peer = connect_tls_pair(stack)
        healthy_peer.send(b"x")
        assert healthy.recv(1) == b"x"  # also consumes the session tickets, which would clear the error queue
        broken, peer = connect_tls_pair(stack)
        peer.close()
        with pytest.raises(BrokenPipeError):
            broken.send(b"heartbeat")
        healthy.setblocking(False)
        with pytest.raises(ssl.SSLWantReadError):
            healthy.recv(1)


def test_a_refusal_from_slurm_is_one_line(reef, slurm, tmp_path, capfd):
    (slurm / "sbatch").write_text("#!/bin/sh\necho 'sbatch: error: invalid partition' >&2\nexit 1\n")
    assert (
        main(["annotate", str(reef[0]), "--out", str(tmp_path), "--slurm", "queue=none", "--listen", "localhost"]) == 1
    )
    *_, line = said = capfd.readouterr().err.splitlines()
    assert "invalid partition" in line and len(said) <= 2


def test_a_scheduler_that_is_not_there_is_named(reef, tmp_path, monkeypatch):
    monkeypatch.setattr("fishannot.jobs.cluster._CONNECT_S", 0.3)
    with socket.socket() as unused:
        unused.bind((LOOPBACK, 0))
        with pytest.raises(FishannotError, match=r"127\.0\.0\.1:\d+: cannot be reached"):
            fishannot.annotate_all(reef[0], tmp_path, cluster=Cluster(f"{LOOPBACK}:{unused.getsockname()[1]}"))


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({}, "either"),
        ({"scheduler": "tcp://head.invalid:8786"}, "has no TLS"),
        ({"scheduler": "head.invalid:8786"}, "has no TLS"),
        ({"scheduler": "localhost"}, "not a scheduler's address"),
        ({"slurm": {"partition": "a"}}, "no Slurm setting"),
        ({"slurm": {"queue": "a\nrm -r b"}}, "queue cannot be"),
        ({"slurm": {"jobs": 0}}, "jobs cannot be"),
        ({"slurm": {"timeout_minutes": 0}}, "timeout_minutes cannot be"),
        ({"slurm": {}, "listen": "$(x)"}, "listen cannot be"),
    ],
)
def test_unsafe_or_wrong_settings_are_refused_before_anything_is_reached(wrong, cause):
    with pytest.raises(FishannotError, match=cause):
        Cluster(**wrong)
