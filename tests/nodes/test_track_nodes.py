"""ID Mask Tracker and Add Poses in a real ComfyUI."""

import pytest
from support.comfy import Graph, NodeError
from support.standin_dwpose import save_standin

from structvid_core.media.image import read_image
from structvid_core.perceive.pose.dwpose import DWPOSE


def test_a_video_goes_through_tracking_and_both_estimators(comfy, shared):
    graph = Graph()
    video = graph.add("LoadVideo", file=comfy.put(shared / "clips/lab-pair/video.mp4", "tracker-pair.mp4"))
    cast = graph.add("StructVidIDMaskTracker", video=video[0], every=50, size=256, most=2)
    real = graph.add("StructVidAddPoses", cast=cast[0], video=video[0], estimator="mediapipe", mend=False)
    standin = graph.add("StructVidAddPoses", cast=cast[0], video=video[0])
    save_standin(comfy.base / "models/structvid")
    try:
        shown = comfy.run(graph)
    finally:
        (comfy.base / "models/structvid" / DWPOSE.files[0]).unlink()
    assert "Tracked 2 people." in shown[cast.id]["text"][0]
    assert shown[real.id]["text"] == [""]  # Nobody lacks a pose.
    masks, poses, dots = (read_image(comfy.path(shown[node.id]["images"][0])) for node in (cast, real, standin))
    assert masks.shape == poses.shape == dots.shape
    assert (poses != masks).any(-1).sum() > 2000


def test_poses_from_another_node_are_joined_without_footage(comfy, shared):
    graph = Graph()
    photo = graph.add("LoadImage", image=comfy.put(shared / "clips/photos/skiers-two.jpg"))
    cast = graph.add("StructVidIDMaskTracker", images=photo[0], size=256, detect=False, clicks="0 4 .45 .1 .85 .85")
    posed = graph.add("StructVidAddPoses", cast=cast[0], images=photo[0], estimator="mediapipe")
    rendered = graph.add("StructVidRenderCast", cast=posed[0], people="", style="colours", start=0, count=0)
    joined = graph.add("StructVidAddPoses", cast=cast[0], pose_keypoint=rendered[2])
    picture = read_image(comfy.path(comfy.run(graph)[joined.id]["images"][0]))
    assert (picture.amin(-1) > 160).sum() > 200  # Only limbs are drawn so pale.


def test_an_empty_picture_gives_one_plain_message(comfy):
    graph = Graph()
    picture = graph.add("EmptyImage", width=64, height=64, batch_size=1, color=0)
    graph.add("StructVidIDMaskTracker", images=picture[0], size=256)
    with pytest.raises(NodeError, match="Nobody was found in the picture"):
        comfy.run(graph)
