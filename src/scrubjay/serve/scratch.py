"""A file that is on its way in or out of the daemon."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from starlette.background import BackgroundTask

from scrubjay.api.home import Home


@contextmanager
def scratch_file(home: Home) -> Iterator[tuple[Path, BackgroundTask]]:
    """With the task that removes it once the answer is sent. An error removes it at once."""
    folder = Path(tempfile.mkdtemp(dir=home.scratch_folder()))
    try:
        yield folder / "file", BackgroundTask(shutil.rmtree, folder)
    except BaseException:
        shutil.rmtree(folder)
        raise
