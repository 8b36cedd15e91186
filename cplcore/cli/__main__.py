"""`python -m cplcore.cli`, for where the `cpl` script is not on PATH."""

from cplcore.cli import run

run()
