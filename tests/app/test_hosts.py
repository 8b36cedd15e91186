"""Which names the server answers to, and that it asks nobody for its own address."""

import sys
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest
from click.testing import CliRunner

from cplcore.cli import main
from tests.server import Server

ROOT = Path(__file__).parents[2]

# Streamlit's look-ups only leave a file, so that nothing can go out. `Server` adds the arguments.
LAUNCHER = f"""
import pathlib, sys
from streamlit import net_util
net_util.get_external_ip = net_util.get_internal_ip = pathlib.Path("looked-up").touch
if sys.argv.pop(1) == "cpl":
    from cplcore.cli import main
    main()
from streamlit.web.cli import main
port = sys.argv[2].replace("--", "--server.")
main(["run", {str(ROOT / "app.py")!r}, port, "--server.headless=true"])
"""
HANDSHAKE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "A" * 22 + "==",
}


def opens(server, host, origin=None):
    """Whether the server, which is always reached at 127.0.0.1, accepts these headers."""
    headers = HANDSHAKE | {"Host": host, "Origin": f"http://{origin or host}"}
    with closing(HTTPConnection(server.address.removeprefix("http://"), timeout=60)) as connection:
        connection.request("GET", "/_stcore/stream", headers=headers)
        return {101: True, 403: False}[connection.getresponse().status]


@pytest.mark.parametrize(("command", "proxy"), [("cpl", "cpl.team.test"), ("streamlit", None)])
def test_only_the_apps_own_names_open_a_socket(tmp_path, command, proxy):
    named = {"STREAMLIT_SERVER_ALLOWED_HOSTS": proxy} if proxy else {}
    launch = [sys.executable, "-c", LAUNCHER, command]
    with Server(launch, folder=tmp_path, quiet=True, PYTHONPATH=str(ROOT), **named) as server:
        assert all(opens(server, own) for own in ("localhost:8501", "127.0.0.1:80", "[::1]:8501"))
        assert opens(server, "cpl.team.test") == bool(proxy)
        assert not opens(server, "other.test:8501")
        assert not opens(server, "localhost:8501", origin="other.test")
    assert not (tmp_path / "looked-up").exists()


@pytest.mark.parametrize(
    ("options", "added"),
    [
        ("--host 0.0.0.0", []),
        ("--host server.test", ["server.test"]),
        ("--host :: --allow-host https://a.test:8443/ --allow-host fd00::1", ["a.test", "fd00::1"]),
    ],
)
def test_listening_further_allows_only_the_names_given(monkeypatch, options, added):
    given = []
    monkeypatch.setattr("streamlit.web.cli.main", lambda arguments, **_: given.extend(arguments))
    result = CliRunner().invoke(main, ["app", *options.split()])
    allowed = [each.partition("=")[2] for each in given if "allowedHosts" in each]
    assert allowed == ["localhost", "127.0.0.1", "::1", *added]
    assert ("--allow-host" in result.stderr) == (not added)
