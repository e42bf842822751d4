import pytest

import xpcv
from xpcv import io


@pytest.mark.parametrize(
    "content",
    ["image;x0;y0;x1;y1\r\na, b.jpg;1,5;2;30;40\r\n", "\nimage\tx0\ty0\tx1\ty1\na, b.jpg\t1.5\t2\t30\t40"],
)
def test_semicolons_and_tabs_part_cells_too(tmp_path, content):
    (tmp_path / "a.csv").write_bytes(content.encode())
    assert io.read_boxes(tmp_path / "a.csv")["a, b.jpg"].boxes.tolist() == [[1.5, 2, 30, 40]]


CLEAN = "image,x0,y0,x1,y1,difficult\nsub/é.jpg,1,2,30,40.5,0\nsub/é.jpg,5,6,7,8,1\nb.jpg\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n").replace(",", ", ").replace("/", "\\"),
        'class,ymin,xmin,xmax,ymax,Filename,difficult\n"a,b",2,1,30,40.5,sub/é.jpg,\n,6,5,7,8,sub/é.jpg,TRUE\n'
        ",,,,,b.jpg,\n,,,,,,\n",
    ],
)
def test_tables_of_boxes(tmp_path, text):
    (tmp_path / "boxes.csv").write_bytes(text.encode())
    found = xpcv.io.read_boxes(tmp_path / "boxes.csv")
    assert {name: [x.tolist() for x in labels] for name, labels in found.items()} == {
        "sub/é.jpg": [[[1, 2, 30, 40.5]], [[5, 6, 7, 8]]],
        "b.jpg": [[], []],
    }


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace(",", "|").encode(), "header must be"),
        (CLEAN.encode("cp1252"), "UTF-8"),
        (CLEAN.replace("40.5", "40,5").encode(), "line 2"),
        (CLEAN.replace("7,8", "2,8").encode(), "line 3.*x0 < x1"),
        (CLEAN.replace("x1,y1", "w,h").encode(), "header"),
    ],
)
def test_unclear_tables_are_refused(tmp_path, content, cause):
    (tmp_path / "boxes.csv").write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        xpcv.io.read_boxes(tmp_path / "boxes.csv")


@pytest.mark.parametrize("heading", ["label", "Class", "class_name", "category_id", "name"])
def test_classes_are_never_merged(tmp_path, heading):
    (tmp_path / "a.csv").write_text(f"image,x0,y0,x1,y1,{heading}\na.jpg,1,2,3,4,cat\nb.jpg,5,6,7,8,dog\n")
    for label in (None, "cow"):
        with pytest.raises(ValueError, match="'cat', 'dog'"):
            io.read_boxes(tmp_path / "a.csv", label=label)
    dogs = io.read_boxes(tmp_path / "a.csv", label="dog")
    assert {name: each.boxes.tolist() for name, each in dogs.items()} == {
        "a.jpg": [],
        "b.jpg": [[5, 6, 7, 8]],
    }


def test_titles_totals_and_spellings_of_an_accent(tmp_path):
    table = "My boxes\n\nimage;x0;y0;x1;y1;class\na;1;2;3;4;\u00e9\na;1;2;5;6;e\u0301\nTotal;2;4;8;10\n"
    (tmp_path / "a.csv").write_text(table, "utf-8")
    found = io.read_boxes(tmp_path / "a.csv", label="e\u0301")
    assert {name: each.boxes.tolist() for name, each in found.items()} == {"a": [[1, 2, 3, 4], [1, 2, 5, 6]]}
