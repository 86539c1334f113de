import socket

import pytest
from click.testing import CliRunner

from driftline.cli.main import driftline
from driftline.errors import DriftlineError
from driftline.report.board import Board
from driftline.report.server import serving
from tests.report.made import metrics
from tests.report.pages import get, state


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8050", 200),
        ("127.0.0.1:1234", 200),
        ("[::1]:8050", 200),
        ("Board.Example", 200),
        ("rebound.example:8050", 403),
        ("127.0.0.1.rebound.example", 403),
        ("localhost.rebound.example", 403),
    ],
)
def test_it_answers_only_to_its_own_names(host, status):
    with serving(Board("p", 1), "127.0.0.1", 0, ["board.example"]) as url:
        assert [get(url, path, Host=host)[0].status for path in ("/", "/state")] == [status] * 2


def test_no_other_site_may_frame_it():
    with serving(Board("p", 1), "127.0.0.1", 0, []) as url:
        assert get(url, "/")[0].headers["Content-Security-Policy"] == "frame-ancestors 'none'"


def test_a_stream_with_a_long_name_can_be_chosen():
    board, name = Board("p", 2), "\N{PENGUIN}" * 1000
    for stream in ("a", name):
        board.add_metrics(metrics(stream, 0))
    with serving(board, "127.0.0.1", 0, []) as url:
        assert state(url, stream=name)["view"]["name"] == name


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(DriftlineError, match=f"Cannot listen on 127.0.0.1:{port}"):
            serving(Board("p", 1), "127.0.0.1", port, []).__enter__()


@pytest.mark.parametrize(("options", "said"), [([], "--bootstrap"), (["--host="], "--host")])
def test_a_missing_address_is_named(options, said):
    result = CliRunner().invoke(driftline, ["dashboard", "--port=0", *options])
    assert said in result.stderr + str(result.exception) and "is at" not in result.stdout
