"""Parsing Moving AI map files."""

import pytest

import headstart as hs
from headstart.envs.tabular.maps import read_map

MAP_TEXT = "type octile\nheight 3\nwidth 4\nmap\n.G@T\nS..W\nO...\n"
EXPECTED_PASSABLE = [[1, 1, 0, 0], [1, 1, 1, 0], [0, 1, 1, 1]]


@pytest.mark.parametrize(
    "text",
    [
        MAP_TEXT,
        MAP_TEXT.replace("\n", "\r\n"),
        MAP_TEXT.replace("\n", "\r"),
        "\ufeff" + MAP_TEXT,
        MAP_TEXT.replace("\n", " \t\n") + "\n\n",
        MAP_TEXT.rstrip(),
        MAP_TEXT.replace("height ", "Height\t "),
    ],
)
def test_read_map_ignores_line_endings_bom_and_whitespace(text, tmp_path):
    (tmp_path / "a.map").write_bytes(text.encode())
    assert read_map(tmp_path, "a.map").tolist() == EXPECTED_PASSABLE


@pytest.mark.parametrize(
    ("data", "expected_message"),
    [
        (b"", "must start with"),
        (MAP_TEXT.replace("octile", "octile-corner").encode(), "'type octile-corner' are not supported"),
        (MAP_TEXT.replace("height 3", "height 4").encode(), "height 4, but 3 rows"),
        (MAP_TEXT.replace("S..W", "S..").encode(), "line 6 has 3 cells"),
        (MAP_TEXT.replace("S..W", "S.xW").encode(), "line 6 contains 'x'"),
        (MAP_TEXT.replace("height 3", "height 90000000").encode(), "over the limit"),
        (b"type octile\nheight 1\nwidth 3\nmap\n.@.\n", "no two passable cells are adjacent"),
        (MAP_TEXT.encode("utf-16"), "UTF-8"),
        (b" " * (17 << 20), "over the limit of 16 MiB"),
    ],
    ids=range(9),
)
def test_read_map_error_names_file_and_cause(data, expected_message, tmp_path):
    (tmp_path / "bad.map").write_bytes(data)
    with pytest.raises(hs.InputError, match=expected_message) as error:
        read_map(tmp_path, "bad.map")
    assert "bad.map" in str(error.value)
