"""What the server does apart from its sessions: warming up, and freeing what visitors leave."""

import asyncio
import ctypes
import gc
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from pkgutil import walk_packages
from types import ModuleType

import numpy as np
import pandas as pd
import pyarrow as pa
import streamlit as st
from streamlit import net_util, runtime
from streamlit.runtime.app_session import AppSession
from streamlit.runtime.state import SessionState

from cplcore.figures.points import scatter
from cplcore.linear import warm_up
from pages import components

_TIDY_SECONDS = 5


@asynccontextmanager
async def lifespan(_: st.App) -> AsyncIterator[None]:
    _never_look_up_addresses()
    # Imported here and now, because two threads that import scikit-learn at once can deadlock.
    for module in walk_packages(components.__path__, f"{components.__name__}."):
        import_module(module.name)
    gc.freeze()  # all of that stays for good, so collections need not go through it
    threading.Thread(target=_warm_up, daemon=True).start()
    tidying = asyncio.create_task(_tidy())
    yield
    tidying.cancel()


def _never_look_up_addresses() -> None:
    """Streamlit would ask the internet for this machine's address, to judge a socket's origin.

    No setting stops that. The app's own pages have the origin of the server, and need no look-up.
    """
    for name in ("get_external_ip", "get_internal_ip"):
        setattr(net_util, name, lambda: None)


def _warm_up() -> None:
    """What the first click would wait for: Plotly loads its parts, and numba its kernels."""
    scatter(np.eye(2), np.arange(2), "xy", pd.RangeIndex(2)).to_json()
    warm_up()


async def _tidy() -> None:
    """Streamlit keeps an expired session until a later one takes its place, so end it here.

    It has no public list of sessions. `benchmarks/browser.py` shows whether this still works.
    """
    known: dict[str, AppSession] = {}
    while True:
        await asyncio.sleep(_TIDY_SECONDS)
        listed = runtime.get_instance()._session_mgr.list_sessions()
        present = {each.session.id: each.session for each in listed}
        if gone := [known[id] for id in known.keys() - present.keys()]:
            for session in gone:
                session.shutdown()
                # Clearing it would keep the widgets' callbacks, and with them their pages' tables.
                session._session_state = SessionState()
                session._fragment_storage.clear()
            if not present:  # the last page that ran is still there, with its variables
                sys.modules["__main__"] = ModuleType("__main__")
            _give_back_memory()
        known = present


def _give_back_memory() -> None:
    gc.collect()
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux":  # glibc keeps freed memory for each thread that used it
        getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
