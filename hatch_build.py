"""Puts the app inside the package in a wheel, so that nothing but cplcore lands in site-packages.

The static `force-include` table would do the same, but also leave a copy in an editable install.
"""

from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

APP = ("app.py", "pages", "data", ".streamlit")


class AppInPackage(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version != "editable":
            build_data["force_include"] |= {name: f"cplcore/_app/{name}" for name in APP}
