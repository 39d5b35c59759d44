"""Our savers name their files as Save Video does, and save again what was deleted."""

import pytest
from support.comfy import Graph


def saving(prefix, seed, camera_last):
    graph = Graph()
    stage = graph.add("StructVidStage", seed=seed, people=1, scene="cross", frames=2, width=32, height=48, crossings=1)
    video = graph.add("CreateVideo", images=stage[1], fps=8)[0]
    saved = graph.add("SaveVideo", video=video, filename_prefix=prefix, format="auto", codec="auto")
    graph.add("StructVidSavePasses", frames=stage[1], filename_prefix=prefix, fps=8)
    clip = saved[0] if camera_last else video
    graph.add("StructVidSaveCamera", camera=stage[4], video=clip, filename_prefix=prefix, format="tum")
    return graph


@pytest.mark.parametrize("camera_last", [False, True])
def test_numbers_match_the_videos_and_what_is_deleted_is_saved_again(comfy, camera_last):
    prefix = f"names-{camera_last}/%width%x%height%"
    folder = comfy.base / f"output/names-{camera_last}"
    for seed in (1, 2):
        comfy.run(saving(prefix, seed, camera_last))
    expected = [f"32x48_0000{n}{end}" for n in (1, 2) for end in ("-camera.tum", "-passes", "_.mp4")]
    assert sorted(path.name for path in folder.iterdir()) == expected

    comfy.run(saving(prefix, 2, camera_last))
    assert len(list(folder.iterdir())) == len(expected)
    (folder / "32x48_00002-camera.tum").unlink()
    comfy.run(saving(prefix, 2, camera_last))
    assert sorted(path.name for path in folder.iterdir()) == expected
