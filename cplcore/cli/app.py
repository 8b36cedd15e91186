"""`cpl app`."""

import tomllib
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

import click

from cplcore.paths import APP_ROOT

_EVERYWHERE = ("0.0.0.0", "::")


@click.command()
@click.option(
    "--port", type=click.IntRange(1, 65535), help="[default: the first free one from 8501]"
)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. The app has no sign-in: anyone who reaches it can use it.",
)
@click.option(
    "--allow-host",
    "names",
    metavar="NAME",
    multiple=True,
    envvar="STREAMLIT_SERVER_ALLOWED_HOSTS",
    show_envvar=True,
    help="A name or address by which browsers reach the app, besides localhost and --host.",
)
@click.option("--no-browser", is_flag=True, help="Do not open a browser.")
def app(port: int | None, host: str, names: tuple[str, ...], no_browser: bool) -> None:
    """Open the app in a browser."""
    from streamlit.web.cli import main as streamlit

    # Streamlit finds .streamlit/config.toml beside the script, whatever the working folder.
    arguments = ["run", str(APP_ROOT / "app.py"), f"--server.address={host}"]
    allowed = [*_local_names(), *map(_hostname, names)]
    if host not in _EVERYWHERE:
        allowed.append(host)
        arguments.append(f"--browser.serverAddress={host}")
    elif not names:
        click.echo("Note: the app opens only as localhost. --allow-host adds a name.", err=True)
    arguments += [f"--server.allowedHosts={name}" for name in dict.fromkeys(allowed)]
    if port is not None:
        arguments.append(f"--server.port={port}")
    if no_browser:
        arguments.append("--server.headless=true")
    streamlit(arguments, prog_name="streamlit")


def _local_names() -> list[str]:
    config = tomllib.loads((APP_ROOT / ".streamlit" / "config.toml").read_text("utf-8"))
    return config["server"]["allowedHosts"]


def _hostname(address: str) -> str:
    """Without the scheme and port that it may have been copied with, which would match nothing."""
    with suppress(ValueError):
        return str(ip_address(address))  # whose colons, in IPv6, mark no port
    return urlsplit(address if "//" in address else f"//{address}").hostname or address
