import pandas as pd
import pytest

from tensorbg.evaluation.listed_events import read_listed
from tensorbg.queries.times import Calendar
from tensorbg_core.errors import TensorbgError

SECOND = 10**9
BERLIN, CLOCKLESS = Calendar(True, "Europe/Berlin"), Calendar(False, None)
DAY = BERLIN.span("2026-03-14", "2026-03-14")


@pytest.fixture
def read(tmp_path):
    def listed(text, calendar=BERLIN, encoding="utf-8", seen=None):
        (path := tmp_path / "truth.csv").write_bytes(text.encode(encoding))
        seen = seen or (DAY if calendar.dated else range(2000 * SECOND))
        return read_listed(path, {"Yard": None}, ["all", "gate", "=x"], calendar, seen)

    return listed


def berlin(text):
    return pd.Timestamp(text, tz="Europe/Berlin").value


@pytest.mark.parametrize(
    "text",
    [
        "time_start,time_end\n2026-03-14 13:00:05,2026-03-14 13:00:20.5",
        "2026-03-14T12:00:05Z,2026-03-14T13:00:20.500+01:00\n",
        "Log, March\n\n;;\nDatum;Date;Start Time;END;Notes\r\n;14.03.2026;13:00:05;13:00:20,5;van, red\r\n;;\r\n",
        "sep=;\nFrom;To\n14/03/2026 13:00:05;14/03/26 13:00:20.5",
        "startTime\tduration (s)\n3/14/2026 1:00:05 PM\t15,5",
        'When\n"Sat, March 14, 2026 13:00:05 - 13:00:20.5"',
        "Start (UTC),End (UTC)\n14-Mar-2026 12:00:05,20260314_120020.5",
        "Seen at the gate\n2026/3/14,13:00:05,13:00:20.5,a van\n# nothing else",
        "date,start,end\n2026-03-14 00:00:00,13:00:05 UTC+1,14:00:20.5 GMT+02:00",
        "13:00:05-13:00:20.5",
    ],
)
def test_clock_times_as_people_write_them(read, text):
    [row] = read(text)
    assert (row.start, row.end) == (berlin("2026-03-14 13:00:05"), berlin("2026-03-14 13:00:20.5"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    ["start,end,note\n62.5,90,café", "62,5;90", "1:02.5, 0:01:30", "Start (ms)|End (min)\n62500|1,5", "62.5s,90s,van"],
)
def test_times_without_a_clock(read, text, encoding):
    assert [row[3:] for row in read(text, CLOCKLESS, encoding)] == [(62.5 * SECOND, 90 * SECOND)]


def test_names_are_known_in_any_case_and_without_a_header(read):
    assert read("YARD,13:00:05,Gate")[0][:3] == (1, "Yard", "gate")
    assert read("region,time\n\n'=x,13:00:05")[0][:3] == (3, None, "=x")


def test_what_a_cell_leaves_open_is_settled_by_the_rest(read):
    assert read("01/03/2026 10:00:00\n14/03/2026 10:00:00")[0].start == berlin("2026-03-01 10:00")
    assert read("23:59:50,0:00:10")[0].end == berlin("2026-03-15 00:00:10")
    assert read("12:05")[0].end == berlin("2026-03-14 12:06") - 1
    assert read("start;end\n1,234;2,5", CLOCKLESS)[0].start == 1_234_000_000


@pytest.mark.parametrize(
    ("text", "calendar", "told"),
    [
        ("start\n01/02/2026 10:00:00", BERLIN, "line 2: '01/02/2026 10:00:00'.*2026-02-01 or 2026-01-02"),
        ("2026-10-25 02:30:00", BERLIN, r"line 1.*twice.*\+02:00 or .*\+01:00"),
        ("2026-02-30 10:00:00", BERLIN, "no such date"),
        ("2026-03-14", BERLIN, "not a clock time"),
        ("13:00:20,13:00:05", BERLIN, "before the start"),
        ("start,camera\n13:00:05,shed", BERLIN, "'shed'.*use one of Yard"),
        ("start,end\n,13:00:05", BERLIN, "line 2 has no start"),
        ("2026-03-14 13:00:05Z", Calendar(True, None), "has a time zone"),
        ("2026-03-14 13:00:05", CLOCKLESS, "no clock times"),
        ("start;end\n1,234;1500", CLOCKLESS, "write 1.234 or 1234"),
        ("start,end\n12,5,15,5", CLOCKLESS, "line 2.*decimals with a point"),
        ("start,end\n#VALUE!,20", CLOCKLESS, "line 2: '#VALUE!'"),
        ('start,note\n10,"van\n20,man', CLOCKLESS, "quote in line 2"),
        ("1,10,20", CLOCKLESS, "add a header"),
        ("0:10,0:2O", CLOCKLESS, "line 1"),
        ("nothing here", CLOCKLESS, "line 1"),
        ("March 2026 10:00:00", BERLIN, "date is incomplete"),
        ("2026-03-14 10:00:00 IST", BERLIN, "line 1"),
        ("26/03/14 10:00:00", BERLIN, "year is in doubt"),
        ('start,note\n10,"two\nlines"\n\nsoon,x', CLOCKLESS, "line 5: 'soon'"),
        ("PK\3\4\0\0", CLOCKLESS, "save it as CSV"),
    ],
)
def test_doubt_is_told_with_its_line_and_remedy(read, text, calendar, told):
    with pytest.raises(TensorbgError, match=told):
        read(text, calendar)


def test_a_time_needs_a_date_if_there_are_several_days(read):
    with pytest.raises(TensorbgError, match="no date"):
        read("13:00:05", seen=range(DAY.start, DAY.stop + SECOND))
