"""`cpl app` in a process of its own, for the tests, the benchmarks and the check of an install.

It imports only the standard library, as a new install has nothing else.
"""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Self
from urllib.request import ProxyHandler, build_opener

_FROM_SOURCE = (sys.executable, "-m", "cplcore.cli")
_PATIENCE = 180  # seconds


class Server:
    """On a free port, which it keeps if it is started again. `with` starts it, and kills it."""

    def __init__(
        self,
        cpl: Sequence[str | Path] = _FROM_SOURCE,
        *,
        folder: Path | None = None,
        quiet: bool = False,
        **environment: str,
    ) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.address = f"http://127.0.0.1:{port}"
        self._command = [*cpl, "app", f"--port={port}", "--no-browser"]
        self._folder, self._quiet, self._environment = folder, quiet, environment

    def start(self) -> None:
        """Returns once the app answers."""
        self.process = subprocess.Popen(
            self._command,
            cwd=self._folder,
            env=os.environ | self._environment,
            stdout=subprocess.DEVNULL if self._quiet else None,
        )
        try:
            self._wait()
        except BaseException:
            self.kill()
            raise

    def kill(self) -> None:
        """With no chance to save anything on its way out."""
        self.process.kill()
        self.process.wait()

    def _wait(self) -> None:
        deadline, direct = time.monotonic() + _PATIENCE, build_opener(ProxyHandler({}))
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                direct.open(f"{self.address}/_stcore/health", timeout=_PATIENCE).close()
            except OSError:
                time.sleep(0.1)
            else:
                return
        raise RuntimeError("The app did not start")

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
