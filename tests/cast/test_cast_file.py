from dataclasses import replace

import numpy as np
import pytest
from support.figures import crossing, same, standing
from support.props import tracked

from structvid_core.cast import files
from structvid_core.cast.cast import Doubt
from structvid_core.cast.files import load_cast, save_cast
from structvid_core.cast.roles import assign_roles
from structvid_core.errors import InputError
from structvid_core.size import Size

CAST = replace(crossing(4).renumbered([7, 3]), fps=30000 / 1001, doubts=(Doubt(2, 3, "caché"),))


@pytest.fixture
def path(tmp_path):
    save_cast(tmp_path / "prise é 1.cast", CAST)
    return tmp_path / "prise é 1.cast"


def rewrite(path, **changes):
    arrays = dict(np.load(path)) | changes
    with path.open("wb") as file:
        np.savez(file, **arrays)


@pytest.mark.parametrize("cast", [CAST, CAST.only([])])
def test_a_cast_comes_back_as_it_was(cast, path):
    save_cast(path, cast)
    assert same(load_cast(path), cast)
    assert load_cast(path).doubts == cast.doubts
    assert [file.name for file in path.parent.iterdir()] == [path.name]


def test_a_frame_edited_with_numpy_is_kept(path):
    masks = np.load(path)["masks"]
    masks[1, 0] = 0
    rewrite(path, masks=masks)
    assert load_cast(path).present()[:, 0].tolist() == [True, False, True, True]


def test_a_newer_file_is_refused(path):
    rewrite(path, version=np.array(3))
    with pytest.raises(InputError, match=r"version 3.*Update"):
        load_cast(path)


def test_an_oversized_cast_is_neither_read_nor_written(path, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", CAST.masks.nbytes // 2)
    assert path.stat().st_size < files.MAX_BYTES  # what counts is its size in memory
    for attempt in (lambda: load_cast(path), lambda: save_cast(path, CAST)):
        with pytest.raises(InputError, match="may hold"):
            attempt()


@pytest.mark.parametrize(
    "changes",
    [
        {"ids": np.array([7, 3], object)},  # would need pickle
        {"ids": np.array([7, 7])},
        {"size": np.array([100, 100])},
        {"fps": np.array(np.inf)},
        {"doubts": np.array([[9, 3]])},
        {"keypoints": np.full((4, 2, 134, 3), np.nan)},
        {"masks": np.array("text")},
        {"source_frames": np.array([0, 1, 2, 9])},
        {"views": np.zeros((4, 4))},
        {"prints": np.zeros((4, 8, 8), np.uint8)},
        {"props": np.array([5]), "prop_names": np.array(["ball"])},
        {"bystander_masks": np.zeros((3, 1, 240, 40), np.uint8)},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_arrays_that_describe_no_cast_are_refused(path, changes):
    rewrite(path, **changes)
    with pytest.raises(InputError, match="damaged"):
        load_cast(path)


@pytest.mark.parametrize("spoil", [lambda data: b"", lambda data: data[:-99], lambda data: data[:900] + data[990:]])
def test_a_broken_file_is_refused_by_name(path, spoil):
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=r"prise é 1\.cast"):
        load_cast(path)


def test_the_record_props_roles_and_bystanders_come_back(path):
    _, cast = assign_roles(standing(80), tracked(standing(60, 160, 260, frames=4)).with_props({1: "été"}), "1=3", print)
    cast = cast.moved(cast.masks.roll(9, 2), cast.keypoints).every(2).cropped((10, 20, 300, 250), Size(58, 46))
    save_cast(path, cast)
    again = load_cast(path)
    assert same(again, cast)
    assert same(again.everyone(), cast.everyone())
    assert (again.props, again.roles) == ({2: "été"}, {1: 3, 2: 1})
    assert (again.origin.frames, again.origin.count, again.origin.fps, again.origin.size) == ((0, 2), 4, 8, (320, 240))
    assert again.origin.views.equal(cast.origin.views)
    assert again.origin.prints.equal(cast.origin.prints)


def test_a_version_1_file_opens_whole(shared):
    file = shared / "faults" / "beep30_every3.cast"
    arrays, cast = np.load(file), load_cast(file)
    assert arrays["version"] == 1
    assert (cast.ids, cast.size, cast.fps) == (tuple(arrays["ids"]), tuple(arrays["size"]), arrays["fps"])
    assert np.array_equal(cast.masks, arrays["masks"])
    assert np.array_equal(cast.keypoints, arrays["keypoints"])
    assert cast.origin.prints is None
