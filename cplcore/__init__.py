"""Find the linear equations that a table's rows obey, and cluster what no equation describes.

Names are imported on first use, so that `cpl --help` does not wait for numba or scikit-learn.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "Cancelled": "cplcore.progress",
    "Dependency": "cplcore.linear.dependency",
    "DependencyExtractor": "cplcore.linear.extractor",
    "InputError": "cplcore.errors",
    "KCenters": "cplcore.linear.kcenters",
    "KPlans": "cplcore.linear.kplans",
    "KernelKMeans": "cplcore.kernel",
    "Leader": "cplcore.kernel",
    "Review": "cplcore.review",
    "Spectral": "cplcore.kernel",
    "load_example": "cplcore.tables",
    "minimize_cpl": "cplcore.solver",
    "read_table": "cplcore.tables",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cplcore' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
