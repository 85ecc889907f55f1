"""Peers run in environments of their own, because they pin libraries that ACEM also uses."""

import json
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

REQUIREMENTS = {"xplique": ["xplique", "tensorflow"], "concepts": ["pytorch-concepts==1.0.0a7"]}


def environment(name):
    """Its own packages come first; torch, and whatever else it leaves alone, is ours."""
    root = Path(sys.prefix, "peers", name)
    python = root / "bin/python"
    if not (root / "ready").exists():
        venv.create(root, with_pip=True)
        own = sysconfig.get_path("purelib", vars={"base": root})
        Path(own, "shared.pth").write_text(site.getsitepackages()[0])
        subprocess.run(
            [python, "-m", "pip", "install", "-q", "--no-compile", *REQUIREMENTS[name]], check=True
        )
        (root / "ready").touch()
    return python


def run_peer(name, *arguments):
    """What `peer_NAME.py` prints last, as JSON."""
    script = Path(__file__).with_name(f"peer_{name}.py")
    command = [environment(name), script, *map(str, arguments)]
    return json.loads(subprocess.check_output(command).splitlines()[-1])
