"""The recommender reads a file as people save it, or says what is wrong with it."""

import runpy
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "recommend.py"
read_rows = runpy.run_path(str(EXAMPLE))["read_rows"]

CLEAN = "Zoë,Up,4.5\nAnn Lee,007,3\nZoë,007,1\n"
HEADER = "user,item,rating\n"
SAME = {
    "a byte-order mark": "\ufeff" + CLEAN,
    "a header": HEADER + CLEAN,
    "Windows's line ends": CLEAN.replace("\n", "\r\n"),
    "spaces": CLEAN.replace(",", " , ").replace("Zoë ", "Zoë", 1),
    "quotes after spaces": CLEAN.replace(",007", ', "007"'),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": (HEADER + CLEAN).replace(",", ";").replace(".", ","),
    "semicolons with no header": CLEAN.replace(",", ";").replace(".", ","),
    "empty rows": "\n" + CLEAN + ",,\n\n",
    "more columns": CLEAN.replace("\n", ",1700000000\n"),
}
REFUSED = {
    "line 4 lacks a user or an item": (CLEAN + "Total,,8.5\n").encode(),
    "line 4 has more cells": (CLEAN + "Bob,Up,2,5\n").encode(),
    "line 4: 'n/a' is not a rating": (CLEAN + "Bob,Up,n/a\n").encode(),
    "must start user,item,rating": b"rating,user,item\n4,1,2\n",
    "must start with a header": ("Ratings\n" + CLEAN).encode(),
    "not UTF-8": CLEAN.encode("cp1252"),
}


@pytest.mark.parametrize("form", SAME)
def test_it_gives_the_clean_files_rows(form, tmp_path):
    (file := tmp_path / "ratings.csv").write_bytes(SAME[form].encode())
    assert read_rows(file) == [("Zoë", "Up", 4.5), ("Ann Lee", "007", 3), ("Zoë", "007", 1)]


@pytest.mark.parametrize("cause", REFUSED)
def test_it_names_the_cause(cause, tmp_path):
    (file := tmp_path / "ratings.csv").write_bytes(REFUSED[cause])
    with pytest.raises(ValueError, match=cause):
        read_rows(file)
