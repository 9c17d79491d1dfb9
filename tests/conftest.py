import gc
import multiprocessing
import os
import shutil
import signal

import pytest

import dtlearn as dt

os.environ.setdefault("MPLBACKEND", "Agg")


def pytest_collection_finish():
    """The libraries and the tests live to the end, so the garbage collector need not go through them again."""
    gc.freeze()


@pytest.fixture(autouse=True)
def default_interrupt_handler():
    """A background job inherits an ignored SIGINT, and Python then installs no handler of its own."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def own_folder(tmp_path, monkeypatch):
    """The working folder, with the home folder inside it: a press in the tree editor writes a draft there."""
    monkeypatch.chdir(tmp_path)
    for name in "HOME", "USERPROFILE":
        monkeypatch.setenv(name, str(tmp_path / "home"))
    return tmp_path


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return dt.read_table(tmp_path / name, **options)

    return read


@pytest.fixture
def cluster(tmp_path):
    """Two Dask workers. They are forked from a server that has imported the package, so they start at once."""
    import dask
    from distributed import LocalCluster
    from distributed.utils import get_mp_context

    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}):
        get_mp_context()  # sets Dask's own list of imports, once
        multiprocessing.set_forkserver_preload(["dtlearn.engine.cluster_booster", "dtlearn.engine.cluster_learner"])
        with LocalCluster(**options, local_directory=tmp_path) as cluster:
            yield cluster


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium. CI requires it; elsewhere the tests that need it are skipped without it."""
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium and os.environ.get("CI") != "true":
        pytest.skip("The browser tests were SKIPPED because there is no `chromium` on PATH")
    assert chromium, "CI requires the browser tests, but there is no `chromium` on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(viewport={"width": 1300, "height": 1200}), []
    page.set_default_timeout(120_000)  # only a failing test waits this long
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors
