"""Build the package from settings.ini, the one source of its version and requirements."""

from configparser import ConfigParser
from pathlib import Path

from setuptools import find_packages, setup

parser = ConfigParser()
parser.read(Path(__file__).with_name("settings.ini"), encoding="utf-8")
settings = parser["DEFAULT"]

setup(
    version=settings["version"],
    description=settings["description"],
    python_requires=f">={settings['min_python']}",
    install_requires=settings["requirements"].split(),
    extras_require={extra: settings[f"{extra}_requirements"].split() for extra in ("dask", "book", "dev", "bench")},
    entry_points={"console_scripts": settings["console_scripts"].split()},
    packages=find_packages(include=["dtlearn*"]),
    include_package_data=True,
)
