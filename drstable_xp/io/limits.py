"""How much is read into memory. NPY files are mapped, and have no limit."""

from pathlib import Path
from zipfile import ZipFile

MAX_VALUES = 250_000_000
MAX_TEXT_BYTES = 2 * 2**30
MAX_LINE_BYTES = 16 * 2**20
MAX_XLSX_BYTES = 256 * 2**20
MAX_NPZ_BYTES = 4 * 2**30


def check_size(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise ValueError(
            f"at least {size:,} {unit}, over the limit of {limit:,}; "
            "a .npy file (numpy.save) can be of any size"
        )


def check_unpacked_size(path: Path, limit: int) -> None:
    """Refuse a zip archive by its directory, before anything is unpacked."""
    with ZipFile(path) as archive:
        check_size(sum(item.file_size for item in archive.infolist()), limit, "bytes unpacked")
