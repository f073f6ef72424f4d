import pytest

from drstable_xp.io import ReadOptions, read_table


@pytest.fixture
def read(tmp_path):
    """Read a file with the given contents."""

    def read(contents, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return read_table(path, ReadOptions(**options))

    return read


@pytest.fixture
def here(tmp_path, monkeypatch):
    """Work in a scratch folder."""
    monkeypatch.chdir(tmp_path)
