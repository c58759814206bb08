import csv
import io
import tempfile
import zipfile
from datetime import date, datetime
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dialects
from dialects.base import Loader
from dialects.errors import LoadError, SqlError
from sandbox.files.csv_table import CsvTable
from sandbox.sources.descriptions import read_descriptions
from sandbox.sources.loading import load
from tests.support.service import Shop

CLEAN = "id,country,price,day\n1,NA,1.5,2024-03-21\n2,FR,,\n3,DE,1234.25,2024-04-01\n"
ROWS = [
    (1, "NA", 1.5, date(2024, 3, 21)),
    (2, "FR", None, None),
    (3, "DE", 1234.25, date(2024, 4, 1)),
]
IN_DOUBT = "was taken as the header, though it looks like the rows. If it is one, add a header."
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


class FakeLoader(Loader):
    """Keeps the values that an engine would be given."""

    def run_script(self, file, lines):
        raise NotImplementedError

    def abandon(self):
        raise NotImplementedError

    def execute(self, sql):
        if sql.startswith("SELECT *"):
            raise SqlError("undefined_object", "no such table")
        return SimpleNamespace(rows=[])

    def insert(self, table, columns, rows):
        self.columns, self.rows = [name.strip('"') for name in columns], list(rows)


def loaded(content):
    with tempfile.TemporaryDirectory() as folder:
        file, loader = Path(folder, "t.csv"), FakeLoader()
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        arguments = dialects.get("postgresql"), loader, lambda done, total: None, Path(folder, "s")
        load("t.csv", file, *arguments, written_for_sqlite=False)
    return loader


FORMS = {
    "clean": CLEAN,
    "tabs in UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "bars": CLEAN.replace(",", "|"),
    "sep line": "sep=:\r\n" + CLEAN.replace(",", ":"),
    "decimal commas": SEMICOLONS,
    "thousands": SEMICOLONS.replace("1234", "1.234"),
    "quoted thousands": CLEAN.replace("1234.25", '"1,234.25"'),
    "spaces": CLEAN.replace(",", ", ").replace("FR", '"FR"'),
    "NA": CLEAN.replace("FR,,", "FR,NA,N/A"),
    "formula errors": CLEAN.replace("FR,,", "FR,#DIV/0!,#VALUE!"),
    "months by name": CLEAN.replace("2024-03-21", "21-MAR-2024").replace(
        "2024-04-01", "1 April 2024"
    ),
    "months first": CLEAN.replace("2024-03-21", '"Mar 21, 2024"').replace(
        "2024-04-01", "Apr 1 2024"
    ),
    "title": "Prices\n" + CLEAN,
    "padded title": "Prices, by country;;;\n;;;\n" + SEMICOLONS,
    "title with a comma": "Prices, 2024\nBy country\n\n" + CLEAN,
    "title with a comma, right above": "Prices, 2024\n" + CLEAN,
    "title with a comma, above semicolons": "Prices, 2024\n" + SEMICOLONS,
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on rows": CLEAN.replace("\n", ",\n").replace("day,", "day"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "header twice": CLEAN.replace("3,DE", "id,country,price,day\n3,DE"),
    "day first": CLEAN.replace("2024-03-21", "21/03/2024").replace("2024-04-01", "1/4/2024"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_as_people_save_it(form):
    table = loaded(FORMS[form])
    assert (table.columns, repr(table.rows)) == (["id", "country", "price", "day"], repr(ROWS))


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("zip,phone\n007,+4912\n120,+331\n", [("007", "+4912"), ("120", "+331")]),
        ("id;price, EUR\n1;2,5\n2;3,5\n", [(1, 2.5), (2, 3.5)]),
        ("id,tags\n1,a;b;c\n2,d;e;f\n", [(1, "a;b;c"), (2, "d;e;f")]),
        ("word\nNA\nnull\n", [("NA",), ("null",)]),
        ("a,b\n1, x \n", [(1, " x ")]),
        (",a\n0,x\n", [(0, "x")]),
        ("a,b\n", []),
        ("p\n1.2e-105\n1.0E+005\n", [(1.2e-105,), (1e5,)]),
        ("a\n2024-01-02 03:04:05.5000000\n", [(datetime(2024, 1, 2, 3, 4, 5, 500000),)]),
        ("id;\n1;\n2;\n", [(1,), (2,)]),
        ("Exported today, 10:00\n\nname,city\nAl,Oslo\n", [("Al", "Oslo")]),
        ("first name,n\r\r\nAl,NA\r\r\nBo,3\r\r\n", [("Al", None), ("Bo", 3)]),
        ("Prices, 2024\nitem,price\ntea,1.5\n", [("tea", 1.5)]),
        ("Prices, 2024\nid, item, price\n1, tea, 1.5\n", [(1, "tea", 1.5)]),
        ("Prices, by country\nItem,Price\ntea,1.5\n", [("tea", 1.5)]),
        ("Staff, by town\nname,town\nAl,Oslo\n", [("Al", "Oslo")]),
        ("id, score\nx,absent\ny,3\n", [("x", "absent"), ("y", "3")]),
        ("first name, age\nAl,NA\nBo,3\n", [("Al", None), ("Bo", 3)]),
        ("first name, town\nal,oslo\nbo,rome\n", [("al", "oslo"), ("bo", "rome")]),
        ("land,2020,2019\nNO,1,2\n", [("NO", 1, 2)]),
        ("0,1\n5,6\n", [(5, 6)]),
        ("n,m\n9223372036854775807,9223372036854775808\n", [(2**63 - 1, str(2**63))]),
        ("a,b\n9007199254740993,1\n0.5,2\n", [("9007199254740993", 1), ("0.5", 2)]),
        ("a,b\n1,3/21/2024 1:05 PM\n", [(1, datetime(2024, 3, 21, 13, 5))]),
        ("a,b\n1,é€\n".encode("cp1252"), [(1, "é€")]),
    ],
)
def test_what_cells_become(content, rows):
    assert repr(loaded(content).rows) == repr(rows)


@pytest.mark.parametrize(
    ("content", "notes"),
    [
        ("a\n1\nabout 2\n3\n", ['t.a: it is text and sorts as text, since line 3 has "about 2".']),
        ("a\n$1.50\nNA\n$20\n", ['t.a: it is text and sorts as text, since line 2 has "$1.50".']),
        (
            "a,b\nx,1\ny,2\nTotal:,3\n",
            ["t.csv: line 4 looks like a total, and was loaded as a row."],
        ),
        ("a\n1984\nEmma\nTotal\nDune\n", []),
        ("Name,Age\nAl,3\n", []),
        ("name,town\nAl,Oslo\n", []),
        ("Al,Oslo\nBo,Rome\n", [f"t.csv: line 1 (Al, Oslo) {IN_DOUBT}"]),
        ("tea\nmilk\n", [f"t.csv: line 1 (tea) {IN_DOUBT}"]),
        ("Staff, Oslo\nName,Post\nAl,Cook\n", [f"t.csv: line 1 (Staff, Oslo) {IN_DOUBT}"]),
    ],
)
def test_what_may_surprise_is_noted(content, notes):
    assert list(loaded(content).notes) == notes


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,01/02/2024\n", "line 2.*may be 2024-02-01 or 2024-01-02"),
        ("a\tb\n1\t1,234\n", "line 2.*may be 1234 or 1.234"),
        ("a,b\n1,2,3\n4,5,6\n", "line 2.*3 cells and the header 2"),
        ("price\n1,5\n2,5\n", "line 2.*2 cells and the header 1"),
        ('a,b\n1,"x\n2,y\n', "line 2.*quotes"),
        ("a,b\n1,x\0\n", "line 2.*NUL"),
        ("1,Al,30\n2,Bo,25\n", "line 1.*names the columns"),
        ("Al,2024-01-02\nBo,2024-01-03\n", "line 1.*names the columns"),
        ("Name,\nAl,3\nBo,4\nCy,5\n", "line 2.*names the columns"),
        ("a,A\n1,2\n", "repeated columns: a, A"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_cause(content, message):
    with pytest.raises(LoadError, match=message):
        loaded(content)


@given(
    st.lists(st.tuples(*[st.text("ab1,;|\t\"' \r\n", max_size=6)] * 2), max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_was_written_is_read(cells, separator, quoting):
    rows = [[str(n), *row] for n, row in enumerate(cells)]
    text = io.StringIO(newline="")
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([["n", "x", "y"], *rows])
    text.seek(0)
    table = CsvTable(text, "t.csv")
    assert (table.header, [row for _, row in table.rows()]) == (["n", "x", "y"], rows)


def test_a_table_that_a_script_created_reads_cells_by_its_types(service, dialect):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("schema.sql", "CREATE TABLE t (code VARCHAR(9), price DECIMAL(9, 2));")
        archive.writestr("t.csv", "code;price\n1,5;1,5\nNA;NA\n")
    path = f"/v1/templates/{dialect}/typed_csv"
    try:
        assert service.http.put(path, content=content.getvalue()).json()["notes"] == [
            "t.price: 1 cell such as NA became NULL."
        ]
        sql = "SELECT code FROM t WHERE price = 1.5 OR price IS NULL ORDER BY code"
        assert Shop(service, dialect, "typed_csv").rows(sql) == [["1,5"], ["NA"]]
    finally:
        service.http.delete(path)


def test_descriptions_as_people_save_them(tmp_path):
    content = "Columns\nOriginal Column Name;column_description;value_description\nID;Numéro\n"
    (tmp_path / "T.csv").write_bytes(content.encode("cp1252"))
    assert read_descriptions(tmp_path) == {"t": {"id": "Numéro"}}
