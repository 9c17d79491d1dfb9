"""The package as a user gets it: built, installed elsewhere, and run from outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def test_the_wheel_runs_the_readme(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "nbs", "__pycache__", "*.egg-info", "build"))
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source)  # the wheel, from the sdist
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", site, *tmp_path.glob("*.whl"))
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}

    tiny = "import sys, dtlearn as dt; dt.CARTClassifier().fit(*dt.datasets.load_watermelon('3.0'))"
    heavy = "{'numba', 'matplotlib', 'ipywidgets', 'dask', 'fastcore', 'jinja2'} & set(sys.modules)"
    assert run(sys.executable, "-c", f"{tiny}; print(dt.__file__, {heavy})", **options).stdout.split() == [
        str(site / "dtlearn" / "__init__.py"),
        "set()",
    ]

    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    [code] = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    first = run(sys.executable, "-c", code, **options)
    assert "checking_status" in first.stdout and first.stderr.count("compiling") <= 1

    for name in "loans.csv", "applicants.csv":
        shutil.copy(site / "dtlearn" / "data" / "tables" / "german_credit.csv", tmp_path / name)
    fit, predict = (line.split()[1:] for line in re.findall(r"^dtlearn .*", readme, re.MULTILINE))
    run(site / "bin" / "dtlearn", *fit, **options)
    later = run(site / "bin" / "dtlearn", *predict, **options)
    assert len(later.stdout.splitlines()) == 1001
