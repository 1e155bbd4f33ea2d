"""Work on a healthy cluster is the same as on threads, and an unfit cluster says why."""

import os
import socket
import sys
from functools import partial

import dask
import distributed
import numpy as np
import pytest
from distributed.security import Security

import gigactf
from gigactf.errors import ClusterError
from gigactf.pipeline.cluster import TASKS_PER_THREAD
from gigactf.pipeline.executor import Job, connect
from tests.pipeline.outputs import contents, images_in_table
from tests.pipeline.processes import Cluster, wait_for
from tests.scenes import NAMES, refusal, run, scene, whole, write_slide


@pytest.mark.parametrize("way", ["address", "file"])
def test_labels_are_those_of_threads(cluster, model_path, slide, expected, tmp_path, way):
    run("label", model_path, slide, "-o", tmp_path, "--scheduler", getattr(cluster, way))
    assert contents(tmp_path / "slide") == expected


def test_fine_labels_are_the_exhaustive_ones_of_threads(cluster, model_of_leaf, tmp_path):
    model, slide = model_of_leaf(16), write_slide(tmp_path / "a.tif", scene((300, 4400))[0])
    for effort in model.automata:
        lazy = model.label(slide, effort=effort, index=tmp_path / "index")
        saved = lazy.save(tmp_path / effort, scheduler=cluster.address)
        np.testing.assert_array_equal(whole(saved), whole(model.label(slide, effort=effort, exhaustive=True)))


def test_the_client_decodes_no_pixels(cluster, model, slide, expected, tmp_path, monkeypatch):
    source = gigactf.open_image(slide)
    monkeypatch.setattr(type(source), "read_tile", None)
    with cluster.client(active=True):
        lazy = model.label(source)
        window, areas = lazy.labels[200:300, 250:400].compute(), lazy.areas()
        saved = lazy.save(tmp_path)
        np.testing.assert_array_equal(saved.labels[200:300, 250:400].compute(), window)
    assert contents(tmp_path) == expected
    assert areas == expected["areas"]


def test_training_gives_the_same_model(cluster):
    train = partial(gigactf.train, *scene((192, 192), region=60), classes=NAMES, leaf=16, preset="paper")
    assert train(scheduler=cluster.address).fingerprint == train(workers=1).fingerprint


def test_an_index_is_that_of_threads(cluster, model, images, tmp_path):
    here = model.index(images / "a.tif", tmp_path / "here")
    there = model.index(images / "a.tif", tmp_path / "there", scheduler=cluster.file)
    np.testing.assert_array_equal(there.query(0, 0, 256, 320), here.query(0, 0, 256, 320))


def test_an_image_in_memory_is_sent_once(cluster, model, tmp_path, monkeypatch):
    image, sent = scene((600, 4100))[0], []
    with cluster.client() as client:
        send = client._send_to_scheduler
        monkeypatch.setattr(client, "_send_to_scheduler", lambda message: (sent.append(message), send(message)))
        saved = model.label(image).save(tmp_path, scheduler=client)
    size = sum(memoryview(frame).nbytes for m in sent if "expr_ser" in m for frame in m["expr_ser"].frames)
    assert saved.summary["blocks"] == 5 and image.nbytes < size < 2 * image.nbytes
    assert saved.areas() == model.label(image).areas()


def test_tasks_in_flight_are_bounded_and_none_is_left(cluster):
    def held(_):
        return distributed.get_client().run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))

    with cluster.client() as client, connect(scheduler=client) as executor:
        wait_for(lambda: not client.who_has())
        assert max(executor.map(held, range(60))) <= 2 * (2 * TASKS_PER_THREAD) + 1
        with pytest.raises(ZeroDivisionError):
            executor.run([Job([partial(lambda n, _: 1 / n, n) for n in range(60)])])
        wait_for(lambda: not client.who_has())


def test_a_long_queue_goes_in_bundles_that_keep_their_order(cluster):
    def task(number, _):
        return number, distributed.get_worker().get_current_task()

    with connect(scheduler=cluster.address) as executor:
        jobs = [Job([partial(task, number) for number in range(count)]) for count in (301, 0, 99)]
        outcomes = executor.run(jobs)
    assert [[number for number, _ in results] for results in outcomes] == [list(range(len(j.tasks))) for j in jobs]
    assert len({key for _, key in outcomes[0]}) < 50 and len({key for _, key in outcomes[2][-16:]}) == 16


def test_a_bad_image_fails_alone(cluster, model_path, images, tmp_path):
    (images / "b.tif").write_bytes((images / "b.tif").read_bytes()[:20_000])
    assert "b.tif" in refusal("label", model_path, images, "-o", tmp_path / "out", "--scheduler", cluster.address)
    assert images_in_table(tmp_path / "out") == ["a", "c"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a path that differs between processes")
@pytest.mark.parametrize("hidden", ["images", "out"])
def test_what_workers_cannot_see(cluster, model_path, images, tmp_path, monkeypatch, hidden):
    monkeypatch.chdir(tmp_path)
    source, out = (f"{'/proc/self/cwd' if name == hidden else tmp_path}/{name}" for name in ("images", "out"))
    line = refusal("label", model_path, f"{source}/a.tif", "-o", out, "--scheduler", cluster.address)
    assert f"/proc/self/cwd/{hidden}/a" in line and "a worker cannot see it" in line and "tcp://127.0.0.1" in line


def test_tls(model_path, slide, expected, tmp_path):
    made = Security.temporary()
    (tmp_path / "both.pem").write_text(made.tls_client_key + made.tls_client_cert)
    names = "ca-file", "scheduler.cert", "worker.cert", "client.cert"
    settings = {f"distributed.comm.tls.{name}": str(tmp_path / "both.pem") for name in names}
    settings["distributed.comm.require-encryption"] = True
    environment = {f"DASK_{k.upper().replace('.', '__').replace('-', '_')}": v for k, v in settings.items()}
    with dask.config.set(settings):
        cluster = Cluster(tmp_path / "cluster", workers=1, protocol="tls", **environment)
    with cluster:
        command = "label", model_path, slide, "-o", tmp_path / "out", "--scheduler", cluster.file
        line = refusal(*command)
        assert "tls://127.0.0.1" in line and "certificates" in line
        with dask.config.set(settings):
            run(*command)
    assert contents(tmp_path / "out" / "slide") == expected


def test_workers_without_this_gigactf(model, model_path, slide, tmp_path, capsys):
    for name, text in {"old/gigactf/version.py": "__version__ = '0.0.1'", "old/gigactf/__init__.py": ""}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "gigactf.py").write_text("raise ModuleNotFoundError('no gigactf')")
    with Cluster(tmp_path / "cluster", PYTHONPATH=tmp_path) as cluster, cluster.client() as client:
        with connect(scheduler=client) as executor:
            assert capsys.readouterr().err == f"Waiting for workers to join {cluster.address}\n"
            late = cluster.add_worker()
            with pytest.raises(ClusterError, match=r"tcp://127.0.0.1:\d+ cannot import gigactf.*install gigactf"):
                executor.map(abs, [1])
        late.kill()
        wait_for(lambda: not client.nthreads())
        cluster.add_worker(PYTHONPATH=tmp_path / "old")
        wait_for(client.nthreads)
        line = refusal("label", model_path, slide, "-o", tmp_path / "out", "--scheduler", cluster.address)
    assert "has gigactf 0.0.1" in line and gigactf.__version__ in line
    assert not (tmp_path / "out").exists()


def test_no_scheduler(model_path, slide, tmp_path, monkeypatch):
    monkeypatch.setattr("gigactf.pipeline.cluster.FILE_SECONDS", 0.1)
    command = "label", model_path, slide, "-o", tmp_path / "out", "--scheduler"
    (tmp_path / "empty.json").write_text("{}")
    for path in (tmp_path / "missing.json", tmp_path / "empty.json", ""):
        assert f"{path}: no scheduler file is there" in refusal(*command, path)
    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "0.1s"}):
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert f"{address}: cannot reach the Dask scheduler" in refusal(*command, address)
        assert "only one of them" in refusal(*command, address, "--workers", 2)
    assert os.listdir(tmp_path) == ["empty.json"]
