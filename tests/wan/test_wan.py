import pytest
import torch
from support.comfy import Graph
from support.scail import FILES, write_models

from structvid_core.cast.cast import Cast
from structvid_core.cast.files import save_cast
from structvid_core.cast.keypoints import FACE
from structvid_core.media.clip import Clip
from structvid_core.size import Size
from structvid_core.wan import control, scail
from structvid_core.wan.shot import wan_shot

SIZE = Size(64, 32)


def blocks(lefts, width=16, tops=None):
    """A cast of standing boxes, from each frame's left edges."""
    lefts = torch.tensor(lefts)
    columns = (torch.arange(64) >= lefts[..., None]) & (torch.arange(64) < lefts[..., None] + width)
    rows = torch.stack(
        [(torch.arange(32) >= top) & (torch.arange(32) < top + 16) for top in tops or [8] * lefts.shape[1]]
    )
    joints = torch.zeros(*lefts.shape, 134, 3)
    joints[..., 1:3, 0], joints[..., 1:3, 1], joints[..., 1:3, 2] = lefts[..., None] + 8.0, torch.tensor([10, 20]), 1
    return Cast.from_masks(rows[:, :, None] & columns[:, :, None], 24, joints)


def shot_of(reference, driving, replace=False, size=SIZE):
    clip = Clip.from_images(torch.full((len(driving), 32, 64, 3), 200, dtype=torch.uint8))
    return wan_shot(clip.frame(0), reference, driving, clip, size, replace, lambda _: None)


def cast_to_wan(comfy, graph, name, reference, driving, node="StructVidCastToWan", **inputs):
    for role, cast in (("reference", reference), ("driving", driving)):
        save_cast(comfy.base / f"input/{name}-{role}.cast", cast)
        inputs[role] = graph.add("StructVidLoadCast", file=f"{name}-{role}.cast")[0]
    for role, count in (("reference_image", 1), ("images", len(driving))):
        inputs[role] = graph.add("EmptyImage", width=64, height=32, batch_size=count, color=0x808080)[0]
    return graph.add(node, **{"mode": "animate", "width": 64, "height": 32, "start": 0, "length": 0} | inputs)


def differences(comfy, graph, *pairs):
    nodes = [graph.add("TestLargestDifference", ours=ours, theirs=theirs) for ours, theirs in pairs]
    shown = comfy.run(graph)
    return [shown[node.id]["difference"][0] for node in nodes]


def test_the_person_in_front_wins_and_colours_follow_roles(host):
    driving = blocks([[8, 16]], tops=[4, 12]).renumbered([2, 1])
    job = scail.scail_job(shot_of(blocks([[0, 40]]), driving), host)
    (mask,) = job.driving_masks([0], [2, 1])
    photo = job.reference_mask(job.shot.framed_photo, [2, 1])
    assert mask[14, 20].tolist() == photo[14, 4].tolist() == [255, 0, 0]  # person 1: lower feet, second in order
    assert mask[6, 10].tolist() == photo[14, 44].tolist() == [0, 0, 255]


def test_a_photo_of_another_shape_is_padded_with_its_mask():
    shot = shot_of(blocks([[0, 48]]), blocks([[20, 28]]), size=Size(32, 32))
    assert shot.framed_photo.picture.shape == (32, 32, 3) and shot.framed_photo.cast.boxes()[0].tolist() == [
        [0, 12, 8, 20],
        [24, 12, 32, 20],
    ]
    assert shot_of(blocks([[0]]), blocks([[0]]), size=Size(0, 0)).size == (960, 480)


def test_a_close_up_keeps_its_size():
    cast = Cast.from_masks(torch.ones(1, 1, 512, 512, dtype=torch.bool), 24)
    clip = Clip.from_images(torch.zeros(1, 512, 512, 3))
    assert wan_shot(clip.frame(0), cast, cast, clip, Size(0, 0), True, print).size == (512, 512)


def test_replacing_hides_the_performer_where_they_were_filmed():
    filmed, moved = blocks([[0]]), blocks([[48]])
    (hole,) = control.holes(shot_of(filmed, filmed.moved(moved.masks, moved.keypoints), replace=True), [0])
    assert hole.all()


def test_replacing_keeps_the_scene_and_hides_the_performer():
    shot = shot_of(blocks([[0]]), blocks([[0]]), replace=True)
    (hole,), (plate,), (vace,) = (f(shot, [0]) for f in (control.holes, control.plates, control.vace_controls))
    assert hole[:, :32].all() and not hole[:, 32:].any()
    assert (plate[hole] == 0).all() and (plate[~hole] == 200).all() and (vace[~hole] == 200).all()
    assert vace[0, 30].tolist() == [128] * 3 and vace[15, 8, 0] > 100 > vace[15, 8, 2]  # OpenPose's red shoulder


def test_the_face_video_shows_the_chosen_face():
    driving = blocks([[0, 40], [0, 40]])
    driving.keypoints[0, 1, FACE] = torch.tensor([[44.0, 12, 1], [52, 20, 1]]).repeat(34, 1)
    seen, unseen = control.faces(shot_of(driving.at([0]), driving), [0, 1], 2)
    assert seen.shape == (512, 512, 3) and (seen == 200).all() and not unseen.any()


@pytest.mark.parametrize("mode", ["animate", "replace"])
def test_our_masks_equal_the_stock_nodes(comfy, mode):
    graph, driving = Graph(), blocks([[50 - 10 * n + step for n in range(6)] for step in range(6)], width=8)
    ours = cast_to_wan(comfy, graph, "six", driving.at([3]), driving, mode=mode)
    tracks = {"driving_track_data": ours[9], "ref_track_data": ours[10]}
    stock = graph.add("SCAIL2ColoredMask", **tracks, object_indices="", sort_by="none", replacement_mode=ours[8])
    assert differences(comfy, graph, (ours[2], stock[0]), (ours[4], stock[1])) == [0, 0]


@pytest.mark.parametrize("mode", ["animate", "replace"])
@pytest.mark.parametrize("model", ["VACE", "Wan Animate"])
def test_the_stock_nodes_take_our_controls(comfy, model, mode):
    write_models(comfy)
    graph, cast = Graph(), blocks([[step] for step in range(6)])
    ours = cast_to_wan(comfy, graph, "one", cast.at([0]), cast, "StructVidCastToWanControl", model=model, mode=mode)
    text = graph.add("CLIPTextEncode", clip=graph.add("TestWanText")[0], text="")[0]
    inputs = {"positive": text, "negative": text, "vae": graph.add("VAELoader", vae_name=FILES["vae"])[0]}
    inputs |= {"reference_image": ours[2], "width": ours[5], "height": ours[6], "length": ours[7], "batch_size": 1}
    if model == "VACE":
        stock = graph.add("WanVaceToVideo", control_video=ours[0], control_masks=ours[1], strength=1, **inputs)
    else:
        inputs |= {"pose_video": ours[0], "character_mask": ours[1], "face_video": ours[3], "background_video": ours[4]}
        stock = graph.add("WanAnimateToVideo", continue_motion_max_frames=5, video_frame_offset=0, **inputs)
    frames = graph.add(
        "VAEDecode", samples=graph.add("TrimVideoLatent", samples=stock[2], trim_amount=stock[3])[0], vae=inputs["vae"]
    )
    assert differences(comfy, graph, (frames[0], ours[0]))[0] <= 1  # of one shape: nine frames, which hold all six


PRESETS = {
    "Static": ("static", 0),
    "Pan Up": ("crane", 1.5),
    "Pan Down": ("crane", -1.5),
    "Pan Left": ("truck", -1.5),
    "Pan Right": ("truck", 1.5),
    "Zoom In": ("dolly", 3),
    "Zoom Out": ("dolly", -3),
    "Anti Clockwise (ACW)": ("roll", -60),
    "ClockWise (CW)": ("roll", 60),
}


def test_our_camera_tensor_equals_the_stock_presets(comfy):
    graph, size, pairs = Graph(), {"width": 64, "height": 32, "length": 9}, []
    for preset, (move, amount) in PRESETS.items():
        # The stock moves stop one frame short of their amount. An fy of 8/9 gives its lens square pixels.
        lens = {"easing": "linear", "focal_length": 18, "distance": 4}
        path = graph.add("StructVidPluckerCamera", move=move, amount=amount * 8 / 9, **lens)
        ours = graph.add("StructVidCameraToWan", camera=path[0], fps=16, **size)
        pairs.append((ours[0], graph.add("WanCameraEmbedding", camera_pose=preset, fy=8 / 9, **size)[0]))
    assert max(differences(comfy, graph, *pairs)) < 1e-5
