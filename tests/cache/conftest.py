import subprocess

import pytest

from tests.helpers.programs import require


@pytest.fixture
def new_key(tmp_path):
    """Makes a key pair, and returns the private file. The public one has .pub added."""
    require("ssh-keygen")

    def make(name="site", *options, passphrase=""):
        kind = options or ("-t", "ed25519")
        path = tmp_path / name
        subprocess.run(["ssh-keygen", "-q", *kind, "-N", passphrase, "-f", path], check=True)
        return path

    return make
