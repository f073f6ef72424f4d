import shlex

import pytest
from typer.testing import CliRunner

from drstable_xp.cli.app import app


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command line in a scratch folder."""
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
