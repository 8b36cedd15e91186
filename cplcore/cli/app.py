"""`cpl app`."""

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
@click.option("--no-browser", is_flag=True, help="Do not open a browser.")
def app(port: int | None, host: str, no_browser: bool) -> None:
    """Open the app in a browser."""
    from streamlit.web.cli import main as streamlit

    # Streamlit finds .streamlit/config.toml beside the script, whatever the working folder.
    arguments = ["run", str(APP_ROOT / "app.py"), f"--server.address={host}"]
    # Without an address to print, Streamlit would ask a public service for this machine's.
    arguments.append(f"--browser.serverAddress={'localhost' if host in _EVERYWHERE else host}")
    if port is not None:
        arguments.append(f"--server.port={port}")
    if no_browser:
        arguments.append("--server.headless=true")
    streamlit(arguments, prog_name="streamlit")
