"""Rows from a Parquet file."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from saddler_git.config.cases.rows import MAX_CASES, MAX_FILE_BYTES, CaseRow, too_many_cases
from saddler_git.config.text import Place


def parquet_rows(path: Path, name: str) -> Iterator[CaseRow]:
    """A row's place is its number, from 1."""
    source = Place(name)
    try:
        from pyarrow import ArrowException, parquet
    except ImportError:
        remedy = "Install it with `pip install 'saddler-git[parquet]'`."
        raise source.error("reading Parquet needs the library pyarrow", remedy) from None
    try:
        with parquet.ParquetFile(path) as file:
            if file.metadata.num_rows > MAX_CASES:
                raise too_many_cases(source)
            number = size = 0
            for batch in file.iter_batches(256, use_threads=False):
                if (size := size + batch.nbytes) > MAX_FILE_BYTES:
                    raise source.too_large(MAX_FILE_BYTES)
                # Dates, decimals and bytes become text, and NaN becomes null, as in JSON.
                for cells in msgspec.json.decode(msgspec.json.encode(batch.to_pylist())):
                    cells.pop("__index_level_0__", None)  # The index that pandas writes.
                    yield CaseRow(Place(name, number := number + 1), cells)
    except (ArrowException, OSError, ValueError, TypeError) as error:
        raise source.unreadable("a Parquet file", error) from None
