"""`ion uninstall`, for real, in an environment made for the purpose."""

import ensurepip
import json
import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

import ion_engine
from ion_engine import IonError
from ion_tui.cli.removal import _removal

ROOT = Path(ion_engine.__file__).parent.parent


def install_copy(prefix):
    """ion's files, recorded as pip records them. The libraries are borrowed from this environment."""
    venv.create(prefix, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": prefix}))
    files = {
        str(path.relative_to(ROOT)): path.read_text("utf-8")
        for package in ("ion_engine", "ion_tui")
        for path in (ROOT / package).rglob("*")
        if path.suffix in (".py", ".pyi")
    }
    files["ion_tui-1.dist-info/METADATA"] = "Metadata-Version: 2.1\nName: ion-tui\nVersion: 1\n"
    files["ion_tui-1.dist-info/INSTALLER"] = "pip\n"
    files["ion_tui-1.dist-info/RECORD"] = "".join(
        f"{name},,\n" for name in [*files, "ion_tui-1.dist-info/RECORD"]
    )
    files["ion_engine/__pycache__/kernel.nbi"] = ""
    pip = (Path(ensurepip.__file__).parent / "_bundled").glob("pip-*.whl")
    files["borrowed.pth"] = "\n".join([sysconfig.get_path("purelib"), *map(str, pip)])
    for name, content in files.items():
        (packages / name).parent.mkdir(parents=True, exist_ok=True)
        (packages / name).write_text(content, "utf-8")
    return packages


@pytest.mark.skipif(sys.platform != "linux", reason="moves the cache and settings by XDG variables")
def test_it_asks_and_then_removes_only_what_is_ions(tmp_path):
    import pexpect

    packages = install_copy(tmp_path / "environment")
    ours = [tmp_path / "cache/ion/ion-tui" / name for name in ("sample-1.json", "kernels/a")]
    ours.append(tmp_path / "config/ion/ion-tui/app.json")
    theirs = [
        tmp_path / "config/ion/initrc",
        tmp_path / "config/ion/ion-tui/mine.json",
        tmp_path / "config/ion/ion-tui/corpus.txt",
        tmp_path / "tokenizer.json",
    ]
    for path in ours + theirs:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    command = [str(tmp_path / "environment/bin/python"), "-m", "ion_tui", "uninstall"]
    folders = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "XDG_CONFIG_HOME": str(tmp_path / "config")}
    place = {"cwd": tmp_path, "env": os.environ | folders | {"PYTHONPATH": ""}}

    refused = subprocess.run(command, input="y\n", capture_output=True, text=True, **place)
    assert refused.returncode == 1 and "--yes" in refused.stderr and str(ours[0].parent) in refused.stdout
    declined = pexpect.spawn(command[0], command[1:], **place)
    declined.expect_exact("[y/N]")
    declined.sendline("")
    declined.expect_exact("Nothing was removed.")
    declined.close()
    assert all(path.exists() for path in [*ours, packages / "ion_tui/__main__.py"])

    subprocess.run([*command, "--yes"], check=True, **place)
    assert not list(packages.glob("ion*")) and not (tmp_path / "cache/ion").exists()
    assert [path for path in ours + theirs if path.exists()] == theirs


def test_each_installer_removes_what_it_installed(tmp_path):
    prefix = tmp_path / "venvs/ion-tui"
    prefix.mkdir(parents=True)
    assert _removal("uv", prefix)[0] == ["uv", "pip", "uninstall", "--python", sys.executable, "ion-tui"]
    with pytest.raises(IonError, match="installed by conda"):
        _removal("conda", prefix)
    (prefix / "uv-receipt.toml").touch()
    assert _removal("uv", prefix) == (
        ["uv", "tool", "uninstall", "ion-tui"],
        {"UV_TOOL_DIR": str(prefix.parent)},
    )
    (prefix / "pipx_metadata.json").write_text(json.dumps({"main_package": {"package": "ion-tui"}}))
    assert _removal("pip", prefix) == (["pipx", "uninstall", "ion-tui"], {"PIPX_HOME": str(tmp_path)})
    (prefix / "pipx_metadata.json").write_text(json.dumps({"main_package": {"package": "other"}}))
    assert _removal("pip", prefix)[0][:2] == ["pipx", "uninject"]
