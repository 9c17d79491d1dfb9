"""The package is exactly what the notebooks export."""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def modules(root):
    return {path.relative_to(root): path.read_text(encoding="utf-8") for path in (root / "dtlearn").rglob("*.py")}


def test_modules_match_notebooks(tmp_path):
    shutil.copytree(ROOT / "nbs", tmp_path / "nbs")
    for name in "pyproject.toml", "settings.ini":
        shutil.copy(ROOT / name, tmp_path)
    subprocess.run([Path(sys.executable).with_name("nbdev-export")], cwd=tmp_path, check=True)
    fresh, committed = modules(tmp_path), modules(ROOT)
    stale = sorted(str(path) for path in fresh.keys() | committed.keys() if fresh.get(path) != committed.get(path))
    assert not stale, f"Run `make export`, and delete modules that no notebook exports: {stale}"
