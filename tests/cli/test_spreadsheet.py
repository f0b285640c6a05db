"""A CSV file as spreadsheets save it gives the clean numbers, or a message with the cause."""

import pytest

import hellsym as hs
from hellsym.cli.spreadsheet import Spreadsheet


@pytest.fixture
def sheet(tmp_path):
    def read(text, decimal=None, wanted="level"):
        path = tmp_path / "data.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return Spreadsheet(str(path), wanted, decimal)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "year,level\n1923,4.03\n1924,-0.5\n1925,1250\n",
        "\ufeffyear,level\r\n1923,4.03\r\n1924,-.5\r\n1925,1.25E+03",
        "year;level\n1923;4,03\n1924;−0,5\n1925;1.250,0\n;\n",
        "level\n4,03\n-0,5\n1 250\n",
        'year,level\n1923,"4,03"\n1924,"-0,5"\n1925,1250\n',
        'year\tlevel\n1923\t4.03\n1924\t-0.5\n1925\t"1,250.0"\n',
        '"","Year"," LEVEL "\n"1",1923, 4.03\n"2",1924, -0.5\n"3",1925, 1250\n',
        "sep=;\nSea level, Port Pirie;;\n\nyear;level;\n1923;4.03;\n1924;-0.5;\n1925;1250;\n",
        '# a 6" gauge, level\nyear,level\n1923,4.03\n,\n# 2" out\n1924,-0.5\n\n1925,1250\n',
        "Pegel, Mühle\nyear,level\n1923,4.03\n1924,-0.5\n1925,1250\n".encode("cp1252"),
    ],
)
def test_the_same_numbers(sheet, text):
    assert sheet(text).numbers("level") == [4.03, -0.5, 1250]


def test_lines_without_data_are_listed(sheet):
    assert sheet("Title\nlevel\n1\n\n#2\n3\n\n").passed_over == [1, 4, 5]


def test_a_doubtful_mark_can_be_named(sheet):
    text = "year;level\n1923;1.250\n1924;450\n"
    assert sheet(text, ",").numbers("level") == [1250, 450]
    assert sheet(text, ".").numbers("level") == [1.25, 450]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("level\n", "no rows"),
        ("4.03\n3.83\n", "no header"),
        ("NA\n3.83\n", "no header"),
        ("year,height\n1923,4\n", "no column named 'level'"),
        ("level,level\n1,2\n", "2 columns"),
        ("year,level\n1923,4,03\n", "line 2 has 3 cells"),
        ("year,level\n1923,4\n5\n", "line 3 has 1 cells"),
        ("year,level\n1923,4\n1924,\n", "line 3: level has a missing value"),
        ("level\n4\n#N/A\n", "line 3: level has a missing value"),
        ("level\n4\n#DIV/0!\n", "line 3.*not a number"),
        ("level\n4\n<0.5\n", "line 3.*not a number"),
        ("level\n4.5\n3,5\n", "line 3.*not a number"),
        ("level\n1,250\n450\n", "1.25 or 1250|1250 or 1.25"),
        ("year;level\n1923;1.250\n", "--decimal"),
        ("year,level\n1923,4\nTotal,4\n", "line 3 is a summary"),
        ('level,note\n1,"open\n2,fine\n3,fine\n', "Close the quotes"),
        ("level\n4\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_the_cause_is_named(sheet, text, message):
    with pytest.raises(hs.InvalidData, match=message):
        sheet(text).numbers("level")
