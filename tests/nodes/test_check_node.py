from support.comfy import Graph
from support.swaps import swapped

from structvid_core.media.encode import write_video


def test_the_node_finds_a_swap_in_a_video_file_and_passes_the_clean_frames(comfy, tmp_path):
    graph = Graph()
    stage = graph.add("StructVidStage", seed=3, people=2, scene="cross", frames=24, width=144, height=96, crossings=2)
    write_video(tmp_path / "swap.mp4", swapped(3, at=10)[1], 12)
    video = graph.add("LoadVideo", file=comfy.put(tmp_path / "swap.mp4"))
    common = {"reference_image": stage[0], "reference": stage[2], "driving": stage[3]}
    clean, swap = (
        graph.add("StructVidCheckIdentities", **common, **footage)
        for footage in ({"images": stage[1]}, {"video": video[0]})
    )
    shown = comfy.run(graph)
    assert shown[clean.id]["text"][0].startswith("Everyone keeps their own looks.")
    assert shown[swap.id]["text"][0].startswith("Identities are in doubt from frame 10.")
    assert comfy.path(shown[swap.id]["images"][0]).is_file()
