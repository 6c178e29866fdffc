import pytest

import bandit_jax as bj

WIDE = "b,007\n0.5,1.25\n0,2\n3,\n"
LONG = "arm,loss\nb,0.5\n007,1.25\nb,0\n007,2\nb,3\n"


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "pool.csv").write_bytes(text.encode())
        return bj.read_pool(tmp_path / "pool.csv", **options)

    return read


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (WIDE, {}),
        (LONG, {}),
        (",b,007\n0,0.5,1.25\n1,0,2\n2,3,NA\n", {}),
        ("Unnamed: 0,b,007,\r\n0,0.5,1.25,\r\n\r\n1,0,2,\r\n2,3,,\r\n,,,\r\n", {}),
        ("time,b,007\n1,0.5,1.25\n2,0,2\n3,3,\n", {"ignore": "Time"}),
        (WIDE.replace(",", ";").replace(".", ","), {"separator": ";", "decimal": ","}),
        (LONG.replace("arm,loss", "\ufeffArms, Losses,note").replace("b,3", "b\u00a0,3"), {}),
        (LONG.replace("arm,loss", "server,ms") + "007,n/a\n", {"arm": "server"}),
    ],
)
def test_ways_to_write_one_pool(read, text, options):
    pool = read(text, **options)
    assert [(name, x.tolist()) for name, x in pool.items()] == [
        ("b", [0.5, 0, 3]),
        ("007", [1.25, 2]),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LONG.replace("arm,loss", "server,ms"), "row 2 has 'b' under 'server'.* the arm column"),
        (LONG.replace("arm", "server"), "no column 'arm'"),
        ("server,ms\n1,0.5\n2,0.7\n1,0.1\n2,0.2\n", "'server' may number the rows or the arms"),
        ("trial,a,b\n1,0.5,2\n2,0.7,1\n3,0.1,4\n", "'trial' may number the rows"),
        ("t,a,b\n" + "".join(f"{i * i},{i % 3},1.5\n" for i in range(12)), "'t' may number"),
        ("0.5,1.25\n0,2\n", "first line holds numbers"),
        (WIDE + '"1,500",1\n', "row 5 has '1,500'"),
        (WIDE + "12 ms,1\n", "row 5 has '12 ms'"),
        (WIDE.replace("007", "b "), "several columns are called 'b'"),
        (WIDE.replace("007", ""), "column 2 has no name"),
        (WIDE.replace(",", ";"), "separator to ';'"),
        (LONG + ",4\n", "row 7 .* has no arm"),
        (LONG + "Total,6.75\n", "row 7 is the total"),
        (WIDE + "3.5,3.25\n", "last row is the total"),
        (LONG + "B,4\n", "differ only in case"),
        ("a,b\n,\n", "no losses"),
    ],
)
def test_a_doubtful_table_is_refused(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_a_table_said_to_be_wide_is_taken_as_it_is(read):
    assert read("arm,loss\n1,0\n2,0\n3,1\n", wide=True)["arm"].tolist() == [1, 2, 3]


def test_a_point_is_no_decimal_mark_where_the_comma_is(read):
    with pytest.raises(ValueError, match=r"row 2 has '1\.250'"):
        read("a;b\n0,5;1.250\n", separator=";", decimal=",")
