"""Prints pip constraints that pin each dependency in pyproject.toml to its lower bound."""

import re
import tomllib
from pathlib import Path

if __name__ == "__main__":
    pyproject = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
    for dependency in pyproject["build-system"]["requires"] + pyproject["project"]["dependencies"]:
        bound = re.match(r"([\w.-]+)>=([\w.]+)", dependency)
        assert bound, f"{dependency} has no lower bound"
        print(f"{bound[1]}=={bound[2]}")
