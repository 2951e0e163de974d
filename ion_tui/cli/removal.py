"""Removing ion with the installer that installed it, and then its cache and settings."""

import os
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import orjson

import ion_engine
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.folders import DISTRIBUTION, cache_dir, config_dir

_ENGINE = Path(ion_engine.__file__).parent
_OWN_FILES = ["kernels/*", "sample-*.json", "trials/**/*", "app.json", "mixes/**/*", ".ion-*"]


class Removal(NamedTuple):
    """`command` runs with `environment` added, which points a tool's installer at this very copy."""

    command: list[str]
    environment: dict[str, str]
    folders: list[Path]


def plan() -> Removal:
    try:
        installer = (metadata.distribution(DISTRIBUTION).read_text("INSTALLER") or "").strip()
    except metadata.PackageNotFoundError:
        raise IonError("ion runs from its source folder and is not installed: delete that folder.") from None
    command, environment = _removal(installer, Path(sys.prefix))
    if shutil.which(command[0]) is None:
        raise IonError(f"{command[0]} installed ion but is not on PATH. Run: {shlex.join(command)}")
    folders = [folder for folder in dict.fromkeys([cache_dir(), config_dir()]) if folder.is_dir()]
    return Removal(command, environment, folders)


def _removal(installer: str, prefix: Path) -> tuple[list[str], dict[str, str]]:
    if (pipx := prefix / "pipx_metadata.json").exists():
        is_main = orjson.loads(pipx.read_bytes())["main_package"]["package"] == DISTRIBUTION
        action = (
            ["uninstall", prefix.name] if is_main else ["uninject", "--leave-deps", prefix.name, DISTRIBUTION]
        )
        return ["pipx", *action], {"PIPX_HOME": str(prefix.parent.parent)}
    if (prefix / "uv-receipt.toml").exists() and prefix.name == DISTRIBUTION:
        return ["uv", "tool", "uninstall", DISTRIBUTION], {"UV_TOOL_DIR": str(prefix.parent)}
    if installer == "uv":
        return ["uv", "pip", "uninstall", "--python", sys.executable, DISTRIBUTION], {}
    if installer == "pip":
        return [sys.executable, "-m", "pip", "uninstall", "--yes", DISTRIBUTION], {}
    raise IonError(f"ion was installed by {installer or 'an unknown tool'}: remove {DISTRIBUTION} with that.")


def carry_out(plan: Removal) -> list[Path]:
    """Uninstall, and return the files left in ion's folders. If the installer fails, nothing is removed."""
    result = subprocess.run(
        plan.command, env=os.environ | plan.environment, stdin=subprocess.DEVNULL, capture_output=True
    )
    if result.returncode:
        reason = (result.stderr or result.stdout).decode(errors="replace").strip().rpartition("\n")[2]
        raise IonError(f"`{shlex.join(plan.command)}` failed: {reason}")
    # Numba's own cache, if it was used, would keep the package's folder alive.
    _remove(_ENGINE, ["**/__pycache__/*.nb[ic]"])
    for folder in plan.folders:
        _remove(folder, _OWN_FILES)
        with suppress(OSError):
            folder.parent.rmdir()  # only if no other software keeps anything in it
    return [path for folder in plan.folders for path in folder.rglob("*") if not path.is_dir()]


def _remove(folder: Path, patterns: list[str]) -> None:
    """Remove the files that match, and then the folders that are empty."""
    for file in [file for pattern in patterns for file in folder.glob(pattern)]:
        with suppress(OSError):
            file.unlink()
    for path, _, _ in os.walk(folder, topdown=False):
        with suppress(OSError):
            os.rmdir(path)
