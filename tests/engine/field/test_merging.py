"""No returned answer is lost, or overruled without a word."""

import os
import shutil
import tempfile
import zipfile
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyogrio
import pytest
import scenes
from hypothesis import given, settings
from hypothesis import strategies as st

from evenground import engine
from evenground.engine import InputError

SHOWN = ["observed", "cant_tell", "unreached", "edge", "note", "who", "answered_at"]
STORED = Path(__file__).parents[2] / "stored"


class Survey:
    """A sample of 16 points, and a folder for what comes back."""

    def __init__(self, drawn, folder):
        self.folder = Path(folder)
        self.file = shutil.copytree(drawn, self.folder / "survey") / "field.gpkg"
        self.names = self.points()["point"].tolist()

    def sheet(self, name, answers, **columns):
        """The answers to the first points."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        table = pd.DataFrame({"name": self.names[: len(answers)], "observed": list(answers)})
        if path.suffix == ".csv":
            table.assign(**columns).to_csv(path, index=False)
        else:
            pyogrio.write_dataframe(table.assign(**columns), path)
        return path

    def merge(self, *paths):
        return engine.merge(self.file, list(paths)).summary

    def edit(self, change, file=None):
        scenes.execute(file or self.file, f"UPDATE points SET {change} WHERE number = 1")

    def points(self):
        return gpd.read_file(self.file, layer="points")

    def log(self):
        return gpd.read_file(self.file, layer="answers")

    def observed(self, count=1):
        return self.points()["observed"][:count].fillna(0).tolist()


@pytest.fixture(scope="module")
def drawn(town, tmp_path_factory):
    options = {"points": 16, "map_classes": town.classes, "group_field": "setting"}
    out = tmp_path_factory.mktemp("drawn")
    return engine.sample(town.map, town.districts, out=out, **options).folder


@pytest.fixture
def survey(drawn, tmp_path):
    return Survey(drawn, tmp_path)


class TestTheOffice:
    def test_its_edit_stands_until_it_changes_it(self, survey):
        survey.merge(survey.sheet("a.csv", "11", who="A"))
        survey.edit("observed = 3")
        found = survey.merge(
            survey.sheet("a.csv", "11", who="A", note="dry"), survey.sheet("b.csv", "11", who="B")
        )
        assert (survey.observed(2), survey.points()["note"][0]) == ([3, 1], "dry")
        assert found["disagreements"] == 1
        survey.edit("observed = NULL")
        survey.merge(survey.sheet("a.csv", "22", who="A"))
        assert survey.observed() == [0]
        survey.edit("observed = 3")
        assert survey.merge()["disagreements"] == 1  # the second point, where A and B now differ
        assert survey.observed() == [3]

    def test_a_note_does_not_freeze_the_class(self, survey):
        survey.merge(survey.sheet("a.csv", "1", who="A"))
        survey.edit("note = 'ask again'")
        survey.merge(survey.sheet("a.csv", "2", who="A"))
        assert (survey.observed(), survey.points()["note"][0]) == ([2], "ask again")

    def test_a_copy_of_the_field_file_is_no_new_voter(self, survey):
        survey.merge(survey.sheet("a.csv", "1", who="A"), survey.sheet("b.csv", "1", who="B"))
        backup = shutil.copy(survey.file, survey.folder / "backup.gpkg")
        survey.merge(survey.sheet("a.csv", "2", who="A"), survey.sheet("b.csv", "2", who="B"))
        found = survey.merge(backup)
        assert (found["added"], found["disagreements"], survey.observed()) == (0, 0, [2])

    @pytest.mark.parametrize("merged_before", [False, True])
    def test_a_stale_copy_does_not_undo_what_was_typed_since(self, survey, merged_before):
        if merged_before:
            survey.merge(survey.sheet("a.csv", "1"))
        survey.edit("observed = 2")
        backup = shutil.copy(survey.file, survey.folder / "backup.gpkg")
        survey.edit("observed = 3")
        survey.merge(backup)
        assert survey.observed() == [3]
        assert {2, 3} <= set(survey.log()["observed"])

    def test_a_copy_brings_what_was_merged_or_typed_into_it(self, survey):
        (survey.folder / "laptop").mkdir()
        laptop = shutil.copy(survey.file, survey.folder / "laptop")
        engine.merge(laptop, [survey.sheet("a.csv", "11", who="A")])
        survey.edit("observed = 3", laptop)
        assert survey.merge(laptop)["added"] == 3
        assert survey.observed(2) == [3, 1]

    def test_the_points_can_be_rebuilt_from_the_log(self, survey):
        survey.merge(survey.sheet("a.csv", "112", note="x"), survey.sheet("b.csv", "132"))
        survey.edit("observed = 2, edge = 1")
        survey.merge()
        before = survey.points()[SHOWN]
        blank = "observed = NULL, edge = 0, note = NULL, who = NULL, merged = NULL"
        scenes.execute(survey.file, f"UPDATE points SET {blank}")
        survey.merge()
        pd.testing.assert_frame_equal(survey.points()[SHOWN], before)


class TestWhoseAnswer:
    @pytest.mark.parametrize("together", [False, True])
    def test_two_unsigned_files_with_one_name_are_two_people(self, survey, together):
        files = [survey.sheet("a/list.csv", "11"), survey.sheet("b/list.csv", "21")]
        for batch in [files] if together else [files[:1], files[1:]]:
            found = survey.merge(*batch)
        assert survey.observed(2) == [0, 1]
        assert len(set(found["agreement"][0]["people"])) == 2

    def test_so_are_two_copies_of_a_list_that_was_given_to_one(self, survey):
        one = survey.sheet("a/list.csv", "11", person="Ana")
        survey.merge(one, survey.sheet("b/list.csv", "21", person="Ana"))
        survey.merge(survey.sheet("b/list.csv", "211", person="Ana"))
        assert survey.observed(3) == [0, 1, 1]

    def test_a_file_that_comes_twice_has_one_vote(self, survey):
        survey.merge(survey.sheet("a.csv", "1"), survey.sheet("b.csv", "2"))
        found = survey.merge(survey.sheet("a (1).csv", "1"))
        assert survey.observed() == [0]
        assert "taken for a copy" in found["notes"][0]


class TestWhichIsLater:
    def test_with_no_date_the_last_merged_counts_but_not_an_old_file_again(self, survey):
        for answer in "121":
            found = survey.merge(old := survey.sheet("a.csv", answer, who="A"))
        assert survey.observed() == [1]
        assert "replace the same person's" in found["notes"][0]
        survey.merge(survey.sheet("new.csv", "3", who="a"))
        assert (survey.merge(old)["added"], survey.observed()) == (0, [3])

    @pytest.mark.parametrize(("name", "answers"), [("a (1).csv", "11"), ("a.csv", "113")])
    def test_a_sheet_that_is_sent_again_undoes_no_correction(self, survey, name, answers):
        survey.merge(survey.sheet("a.csv", "11", who="A"))
        survey.merge(survey.sheet("correction.csv", "2", who="A"))
        found = survey.merge(survey.sheet(name, answers, who="A"))
        assert survey.observed(len(answers)) == [2, 1, 3][: len(answers)]
        assert f"the corrections stand: {survey.names[0]}." in found["notes"][0]

    def test_a_sheet_that_took_up_a_correction_can_change_it_back(self, survey):
        for name, answer in zip("abaa", "1221", strict=True):
            found = survey.merge(survey.sheet(f"{name}.csv", answer, who="A"))
        assert (survey.observed(), found["files"][0]["replaced"]) == ([1], survey.names[:1])

    def test_a_class_that_a_later_answer_withdraws_is_named_once(self, survey):
        survey.merge(survey.sheet("a.csv", "1", who="A", answered_at="2027-01-02"))
        later = survey.sheet("b.csv", ["could not reach"] * 2, who="A", answered_at="2027-01-03")
        assert f"'could not reach': {survey.names[0]}." in survey.merge(later)["notes"][0]
        assert survey.merge(later)["notes"] == []

    def test_in_a_folder_the_newer_file_counts(self, survey):
        survey.sheet("back/friday.csv", "2", who="A")
        os.utime(survey.sheet("back/monday.csv", "1", who="A"), (1e9, 1e9))
        survey.merge(survey.folder / "back")
        assert survey.observed() == [2]

    @pytest.mark.parametrize(
        ("earlier", "later"),
        [
            ("2027-01-09 10:00", "2027-01-10T09:00:00.000"),
            ("9/1/2027 10:00", "13/1/2027 9:00"),
            ("1/13/2027 9:00 PM", "2/1/2027 10:00 AM"),
            ("1/2/27 9:00", "1/2/27 10:00"),
            ("02.01.2027", "01.02.2027"),
            ("9-Jan-27", "February 1, 2027"),
            ("46396.4", "2027-01-09 11:00"),
            ("2027-01-09T11:00+03:00", "2027-01-09T09:00Z"),
        ],
    )
    def test_a_later_date_wins_though_it_is_merged_first(self, survey, earlier, later):
        survey.merge(survey.sheet("new.csv", "2", who="A", answered_at=later))
        found = survey.merge(survey.sheet("old.csv", "1", who="A", answered_at=earlier))
        assert (survey.observed(), found["notes"]) == ([2], [])

    @pytest.mark.parametrize("resaved", ["1/13/2027 10:00", "2027-01-13", "", "lundi"])
    def test_a_correction_counts_where_a_spreadsheet_cut_its_date_short(self, survey, resaved):
        survey.merge(survey.sheet("a.csv", "1", who="A", answered_at="2027-01-13 10:00:45"))
        survey.merge(survey.sheet("a.csv", "2", who="A", answered_at=resaved))
        assert survey.observed() == [2]

    def test_an_unclear_day_and_month_are_named_only_where_they_decide(self, survey):
        found = survey.merge(
            survey.sheet("a.csv", "11", who="A", answered_at="01/02/2027"),
            survey.sheet("b.csv", "21", who="A", answered_at="02/01/2027"),
        )
        assert survey.observed(2) == [0, 1]
        assert f"cannot be told apart in the dates of {survey.names[0]}," in found["notes"][-1]
        survey.merge(survey.sheet("c.csv", ["", "", "3"], who="A", answered_at="25/02/2027"))
        assert survey.observed(3) == [1, 1, 3]

    def test_headings_may_be_written_as_words(self, survey):
        columns = {"Answered At": ["2027-01-09"], "Can't tell": ["no"], "Who": ["A"]}
        survey.merge(survey.sheet("new.csv", "2", **columns))
        survey.merge(survey.sheet("old.csv", "1", who="A", answered_at="2027-01-02"))
        assert survey.observed() == [2]

    def test_a_later_note_takes_no_class_away(self, survey):
        survey.merge(survey.sheet("a.csv", "1", who="A"))
        survey.merge(survey.sheet("b.csv", [""], who="A", note="flooded"))
        assert (survey.observed(), survey.points()["note"][0]) == ([1], "flooded")


class TestEverythingIsAccountedFor:
    def test_a_folder_gives_up_its_workbooks_and_zips_and_names_the_rest(self, survey):
        survey.sheet("back/a.csv", ["1", ""])
        survey.sheet("back/__b/b.xlsx", ["", "2"])
        survey.sheet("c/c.csv", ["", "", "3"])
        shutil.make_archive(survey.folder / "zipped/inner", "zip", survey.folder / "c")
        shutil.make_archive(survey.folder / "back/outer", "zip", survey.folder / "zipped")
        scenes.table(survey.folder / "back/scan.pdf", "%PDF")
        scenes.table(survey.folder / "back/renamed.csv", f"name,seen\n{survey.names[3]},1\n")
        scenes.table(survey.folder / "back/d.csv", f"name,observed\n{survey.names[4]},1\nZZ-1,2\n")
        found = survey.merge(survey.folder / "back")
        assert survey.observed(5) == [1, 2, 3, 0, 1]
        assert sorted(found["skipped"]) == ["back/renamed.csv", "back/scan.pdf"]
        assert "ZZ-1" in " ".join(found["notes"])
        assert sum(file["rows"] for file in found["files"]) == 9
        for file in found["files"]:
            counted = file["added"] + file["repeated"] + file["blank"]
            assert file["rows"] == counted + len(file["unknown_points"])

    def test_a_sheet_of_a_workbook_that_is_not_read_is_named(self, survey):
        book = survey.folder / "week.xlsx"
        with pd.ExcelWriter(book) as writer:
            for sheet, column in (("Monday", "Observed"), ("Tuesday", "seen")):
                table = pd.DataFrame({"name": survey.names[:1], column: [1]})
                table.to_excel(writer, sheet_name=sheet, index=False, startrow=2)
        assert survey.merge(book)["skipped"] == ["week.xlsx, sheet 'Tuesday'"]

    def test_files_of_one_name_are_told_apart_in_messages(self, survey):
        with pytest.raises(InputError, match=r"ben/paper\.csv, point"):
            survey.merge(survey.sheet("ana/paper.csv", "1"), survey.sheet("ben/paper.csv", "z"))

    def test_the_samples_own_folder_can_be_merged(self, survey):
        survey.sheet("survey/back.csv", "1")
        for added in (1, 0):
            found = survey.merge(survey.file.parent)
            assert (found["added"], found["notes"]) == (added, [])

    @pytest.mark.parametrize("name", ["bad.csv", "bad.xlsx", "bad.gpkg", "bad.zip"])
    @pytest.mark.parametrize("fault", ["empty", "cut", "mislabelled"])
    def test_a_damaged_file_merges_nothing_and_is_named(self, survey, name, fault):
        good = survey.sheet("good.csv", "1")
        whole = survey.sheet("whole" + Path(name).suffix.replace("zip", "csv"), "2" * 16)
        if name == "bad.zip":
            whole = Path(shutil.make_archive(survey.folder / "w", "zip", survey.file.parent))
        data = whole.read_bytes()
        cut = data[: data.rindex(b",") + 1] + b'"' if name == "bad.csv" else data[: len(data) // 2]
        bad = survey.folder / name
        bad.write_bytes({"empty": b"", "cut": cut, "mislabelled": b"\x89PNG\0\xff" * 99}[fault])
        with pytest.raises(InputError, match=name):
            survey.merge(good, bad)
        assert survey.log().empty

    def test_a_zip_with_a_password_is_named(self, survey):
        (survey.folder / "back").mkdir()
        with zipfile.ZipFile(survey.folder / "back/locked.zip", "w") as packed:
            packed.write(survey.sheet("a.csv", "1"), "a.csv")
            packed.filelist[0].flag_bits |= 1
        with pytest.raises(InputError, match=r"back/locked\.zip cannot be unpacked"):
            survey.merge(survey.folder / "back")

    @pytest.mark.parametrize("name", ["vrt://a.csv", "/vsizip/a.zip", "missing.gpkg"])
    def test_what_is_no_file_is_refused(self, survey, name):
        with pytest.raises(InputError, match="does not exist"):
            survey.merge(name)

    def test_a_sheet_whose_columns_were_sorted_apart_is_refused(self, survey):
        uuids = survey.points()["uuid"].tolist()
        with pytest.raises(InputError, match="about two points"):
            survey.merge(survey.sheet("a.csv", "12", uuid=uuids[1::-1]))


ANSWERS = st.lists(
    st.tuples(st.sampled_from("AB"), st.integers(0, 2), st.sampled_from(["1", "2", "3", "?"])),
    min_size=1,
    max_size=10,
)


@settings(max_examples=12)
@given(answers=ANSWERS, data=st.data())
def test_dated_returns_give_the_same_points_in_any_order_and_batches(drawn, answers, data):
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        plain = Survey(drawn, one)
        shuffled = Survey(drawn, other)
        table = pd.DataFrame(answers, columns=["who", "name", "observed"])
        table["name"] = [plain.names[point] for point in table["name"]]
        table["answered_at"] = [f"{13 + day}/01/2027 10:00" for day in table.index]
        table.to_csv(Path(one, "all.csv"), index=False)
        plain.merge(Path(one, "all.csv"))

        rows = list(table.index)
        rows = data.draw(
            st.permutations(rows + data.draw(st.lists(st.sampled_from(rows), max_size=4)))
        )
        while rows:
            batch = []
            for name in data.draw(st.sampled_from([["a.csv"], ["b.csv"], ["b.csv", "a.csv"]])):
                size = data.draw(st.integers(1, 4))
                table.loc[rows[:size]].to_csv(Path(other, name), index=False)
                batch.append(Path(other, name))
                rows = rows[size:]
            shuffled.merge(*batch)

        pd.testing.assert_frame_equal(shuffled.points()[SHOWN], plain.points()[SHOWN])
        assert sorted(shuffled.log()["answered_at"]) == table["answered_at"].tolist()


@pytest.mark.parametrize(
    "example", sorted(STORED.glob("*/field.gpkg")), ids=lambda p: p.parent.name
)
def test_a_stored_field_file_keeps_its_points_and_its_log(example, tmp_path):
    path = shutil.copy(example, tmp_path)
    engine.merge(path, [])
    for layer in ("points", "answers"):
        before = gpd.read_file(example, layer=layer)
        after = gpd.read_file(path, layer=layer)
        pd.testing.assert_frame_equal(after[before.columns], before)
