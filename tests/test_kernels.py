"""Compiling where deployments differ from a checkout. Each run is a new process, with a small kernel of its own.

It imports a copy of the `compiling` module, since importing the whole package would take most of its time.
"""

import importlib
import os
import pkgutil
import shutil
import subprocess
import sys

import pytest

import dtlearn
from dtlearn.engine import compiling as kernel

FILES = {
    "constants.py": """
from typing import NamedTuple
import numpy as np
SCALE = 2.0
SHIFT = 0.0
TABLE = np.zeros(5000)
class Pair(NamedTuple):
    first: float; second: float
""",
    "helpers.py": """
import constants
from constants import SCALE, TABLE
from compiling import helper
@helper
def inner(x, extra=0.0):
    return x * SCALE + constants.SHIFT + TABLE[2500] + extra
@helper
def outer(x):
    return inner(x)
""",
    "loops.py": """
from helpers import outer
from compiling import kernel
@kernel
def total(values, pair):
    result = pair.first
    for value in values:
        result += outer(value)
    return result
@kernel
def signed(values):
    if SIGN == 0:
        return open("cannot be compiled")
    return SIGN * values[0]
""",
}
CALL = """
import numpy as np, constants, loops
for dtype in float, int:
    print(loops.total(np.ones(100_000, dtype), constants.Pair(first=0.0, second=1.0)))
"""


def write_site(folder):
    shutil.copy(kernel.__file__, folder)
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def site(tmp_path):
    return write_site(tmp_path)


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    site = write_site(tmp_path_factory.mktemp("site"))
    assert run(site) == ({200_000}, 1)
    return site


@pytest.fixture
def cached(first_run, tmp_path):
    """A site whose kernel is in the cache."""
    return shutil.copytree(first_run, tmp_path / "cached")


def run(site, code=CALL, **variables):
    """The numbers printed, and how often compiling was announced."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")} | variables
    result = subprocess.run([sys.executable, "-B", "-c", code], cwd=site, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return set(map(float, result.stdout.split())), result.stderr.count("compiling")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_change_in_another_module_recompiles_only_if_the_kernel_uses_it(cached):
    edit(cached / "constants.py", "SCALE =", "UNUSED = 1\nSCALE =")
    assert run(cached) == ({200_000}, 0)
    edit(cached / "helpers.py", "x * SCALE", "x / SCALE")
    assert run(cached) == ({50_000}, 1)
    edit(cached / "constants.py", "first: float; second: float", "second: float; first: float")
    assert run(cached) == ({50_000}, 1)


@pytest.mark.parametrize(
    "name, old, new",
    [
        ("constants.py", "SCALE = 2.0", "SCALE = 3.0"),
        ("constants.py", "SHIFT = 0.0", "SHIFT = 1.0"),
        ("constants.py", "np.zeros(5000)", "np.zeros(5000); TABLE[2500] = 1"),
        ("helpers.py", "extra=0.0", "extra=1.0"),
    ],
)
def test_a_changed_constant_takes_effect(cached, name, old, new):
    edit(cached / name, old, new)
    assert run(cached) == ({300_000}, 1)


def test_the_fingerprints_of_the_real_kernels_are_the_same_in_another_process(site):
    names = [m.name for m in pkgutil.walk_packages(dtlearn.__path__, "dtlearn.") if not m.name.endswith("__main__")]
    members = [member for name in names for member in vars(importlib.import_module(name)).values()]
    functions = {member.function for member in members if isinstance(member, kernel.kernel)}
    code = "from importlib import import_module; from dtlearn.engine.compiling import fingerprint"
    for f in functions:
        code += f"\nprint(int(fingerprint(import_module({f.__module__!r}).{f.__name__}.function, ()), 16))"
    assert functions and run(site, code)[0] == {float(int(kernel.fingerprint(f, ()), 16)) for f in functions}


@pytest.mark.parametrize("pattern, kept", [("*.nbi", 0), ("*.nbi", 0.5), ("*.2.nbc", 0.5)])
def test_a_truncated_cache_is_replaced(cached, pattern, kept):
    [path] = cached.glob(f"__pycache__/{pattern}")
    os.truncate(path, int(kept * path.stat().st_size))
    assert run(cached) == ({200_000}, 1)
    assert run(cached, CALL.replace("float, int", "[int]")) == ({200_000}, 0)


def test_a_small_job_compiles_nothing_but_uses_what_the_cache_holds(site, cached):
    small = CALL.replace("100_000", "10_000") + "print(-int(loops.total.ready))"
    assert run(site, small) == ({20_000, 0}, 0)
    assert run(cached, small) == ({20_000, -1}, 0)


def test_small_jobs_that_add_up_are_compiled(site):
    impatient = "import compiling; compiling.PATIENCE = 0"
    assert run(site, impatient + CALL.replace("100_000", "10_000")) == ({20_000}, 1)


def test_a_variant_has_its_own_cache_and_drops_the_other_branch(site):
    code = "import numpy as np, loops; print(*(loops.signed.given(SIGN=k)(np.ones(100_000)) for k in (1, -1)))"
    assert run(site, code) == ({1, -1}, 1)
    assert run(site, code.replace("1, -1", "-1,")) == ({-1}, 0)


def test_no_folder_can_be_written(site):
    blocked = site / "__pycache__"
    blocked.touch()  # a file in the folder's place stops root too
    assert run(site, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == ({200_000}, 1)


def test_a_full_disk(site):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
    assert run(site, limit + CALL) == ({200_000}, 1)


def test_numba_switched_off(site):
    assert run(site, NUMBA_DISABLE_JIT="1") == ({200_000}, 0)


def test_ctrl_c_inside_a_callback_of_the_compiler(site):
    code = """
import ctypes, signal, numpy as np, constants, loops
from numba.core import event
signal.signal(signal.SIGINT, signal.default_int_handler)
class Interrupt(event.RecordingListener):
    def on_start(self, started):
        ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT))()
args = np.ones(100_000), constants.Pair(0.0, 1.0)
try:
    with event.install_listener("numba:compile", Interrupt()):
        loops.total(*args)
except KeyboardInterrupt:
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    print(loops.total(*args))
"""
    assert run(site, code) == ({200_000}, 1)
