import numpy as np
import pytest

from xpcv import features, io

POINTS = [[1.5, -2], [300, 4.25]]
PLY = "ply\nformat {} 1.0\nelement vertex 2\nproperty float x\nproperty uchar red\nproperty double y\n"
FACES = "comment é\nelement face 1\nproperty list uchar int vertex_indices\nend_header\n"


@pytest.mark.parametrize(
    "content",
    [
        b"1.5,-2\n300,4.25",
        b"\xef\xbb\xbf1.5, -2\r\n\r\n3e2, 4.25\r\n,\r\n",
        b"sep=;\nx (mm);y (\xb5m);\n1,5;-2;\n300;4,25;\n",
        b'name,Y,X\n"a, b",-2,1.5\nleft eye,"4.25",300\n',
        b",east,north\n0,1.5,-2\n1,300,4.25\n",
        b"FID,lat,lon\n0,-2,1.5\n1,4.25,300\n",
        b"OBJECTID,u,v\n0,1.5,-2\n1,300,4.25\n",
        b"frame,X_px,Y_px,score\n0,1.5,-2,9\n1,300,4.25,8\n",
        b"Point,u,v\n7,1.5,-2\n8,300,4.25\n",
        b"# made by a scanner\r  1.5   -2\r300\t4.25\r",
        b"first column, second column\n1.5,-2\n300,4.25\n",
        "x\ty\n1,5\t-2\n300\t4,25\n".encode("utf-16"),
    ],
)
def test_tables_as_people_save_them(tmp_path, content):
    (tmp_path / "a.csv").write_bytes(content)
    assert io.read_points(tmp_path / "a.csv").tolist() == POINTS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\n1,2\n\n3\n", "line 4 has 1 values"),
        ("1,2\n3,four\n", "line 2 holds 'four'"),
        ("1,two\n3,4\n", "line 1 holds 'two'"),
        ("1,2\n3,nan\n", "line 2 holds 'nan'"),
        ("1\t2\t3\n4\t\t6\n", "line 2"),
        ("x,y\n", "no points"),
    ],
)
def test_errors_name_the_file_and_line(tmp_path, content, message):
    (tmp_path / "a.txt").write_text(content)
    with pytest.raises(ValueError, match=rf"a\.txt.*{message}"):
        io.read_points(tmp_path / "a.txt")


def test_ply_with_other_properties_and_faces(tmp_path):
    path, binary = tmp_path / "a.ply", np.array([(1.5, 7, -2), (300, 7, 4.25)], ">f4,u1,>f8").tobytes()
    for kind, body in [("ascii", b"1.5 7 -2\n300 7 4.25\n3 0 1 0\n"), ("binary_big_endian", binary)]:
        path.write_bytes((PLY.format(kind) + FACES).encode() + body)
        assert io.read_points(path).tolist() == POINTS
    path.write_bytes(path.read_bytes()[:-3])
    with pytest.raises(ValueError, match="after 1 of 2"):
        io.read_points(path)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xyz", ".ply", ".npy"])
def test_writing_loses_nothing(tmp_path, suffix):
    points = np.random.default_rng(0).normal(5e6, 1, (5, 3))
    io.write_points(tmp_path / f"a{suffix}", points)
    assert (io.read_points(tmp_path / f"a{suffix}") == points).all()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\n1,2\n#DIV/0!,4\n5,6\n", "line 3 holds '#DIV/0!'"),
        ("1;2\n#N/A;4\n", "line 2 holds '#N/A'"),
        ("x,y,z\n1,2,\n3,4,\n", "line 2 has 2 values, where 3"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "line 2 has 4 values, where 2"),
        ('"x" "y"\n1 10 20\n2 30 40\n', "line 2 has 3 values, where 2"),
        ("x\ty\n999.5\t2\n1,304\t4\n", "line 3 holds '1,304'"),
    ],
)
def test_tables_that_would_lose_or_shift_values_are_refused(tmp_path, content, message):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(ValueError, match=message):
        io.read_points(tmp_path / "a.csv")


def test_a_column_of_notes_may_have_gaps(tmp_path):
    (tmp_path / "a.csv").write_text("#####\n#NOTE! in mm\nx,y,note\n1.5,-2,\n300,4.25,left eye\n")
    assert io.read_points(tmp_path / "a.csv").tolist() == POINTS


def test_keypoints_are_written_as_points(tmp_path):
    corners = features.corners(np.pad(np.ones((12, 12)), 10))
    io.write_points(tmp_path / "a.csv", corners)
    assert len(corners) == 4 and io.read_points(tmp_path / "a.csv").tolist() == corners.xy.tolist()


def test_a_surveyors_columns(tmp_path):
    (tmp_path / "a.csv").write_text("Point,Northing,Easting,Elevation (m),Note\n1,20,10,30,kerb\n")
    assert io.read_points(tmp_path / "a.csv").tolist() == [[10, 20, 30]]


@pytest.mark.parametrize(
    "text",
    [
        "Site survey\nx,y,z\n1.5,2.0,3.0\n4.0,5.0,6.5\n",
        "m,m,m\nx,y,z\n1.5,2.0,3.0\n4.0,5.0,6.5\n",
        "x,y,z\nm,m,m\n1.5,2.0,3.0\n4.0,5.0,6.5\n",
        "slice,row,col,score\n3,2,1.5,0.9\n6.5,5,4,0.8\n",
        "2\n1.5 2 3\n4 5 6.5\n",
        "0,1,2\n1.5,2.0,3.0\n4.0,5.0,6.5\n",
        ",0,1,2\n0,1.5,2,3\n1,4,5,6.5\n",
        "Point ID,Easting,Northing,Elevation\n101,1.5,2,3\n102,4,5,6.5\n",
        "name,x,y,z\nnorth gate,1.5,2,3\nwell,4,5,6.5\n",
        "name\tx\ty\tz\nnorth gate\t1.5\t2\t3\nold well\t4\t5\t6.5\n",
        "name,x,y,z\na,1.5,2,3\nb,4,5,6.5\nTotal,5.5,7,9.5\n",
    ],
)
def test_titles_units_ids_and_totals_are_no_points(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    assert io.read_points(tmp_path / "a.csv").tolist() == [[1.5, 2, 3], [4, 5, 6.5]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Site survey\nx,y\n1,2\nlost,4\n5,6\n", "line 4 holds 'lost'"),
        ("0,1,2\n4,5,6\n7,8,9\n", "a point or the header"),
    ],
)
def test_doubtful_rows_are_refused(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(ValueError, match=cause):
        io.read_points(tmp_path / "a.csv")


def test_one_column_is_no_points(tmp_path):
    (tmp_path / "a.csv").write_text("x\n1\n2\n")
    with pytest.raises(ValueError, match="one column"):
        io.read_points(tmp_path / "a.csv")
