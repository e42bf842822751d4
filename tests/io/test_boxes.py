import pytest

from xpcv import io


@pytest.mark.parametrize(
    "content",
    ["image;x0;y0;x1;y1\r\na, b.jpg;1,5;2;30;40\r\n", "\nimage\tx0\ty0\tx1\ty1\na, b.jpg\t1.5\t2\t30\t40"],
)
def test_semicolons_and_tabs_part_cells_too(tmp_path, content):
    (tmp_path / "a.csv").write_bytes(content.encode())
    assert io.read_boxes(tmp_path / "a.csv")["a, b.jpg"].boxes.tolist() == [[1.5, 2, 30, 40]]
