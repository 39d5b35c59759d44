import runpy

import pytest
import torch
from einops import rearrange
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from support.comfy import ROOT, Graph, NodeError

from structvid_core.cast.cast import Cast
from structvid_core.cast.files import save_cast
from structvid_core.cast.keypoints import FACE
from structvid_core.media.clip import Clip
from structvid_core.media.encode import write_video
from structvid_core.media.image import write_image
from structvid_core.media.video import open_clip
from structvid_core.size import Size
from structvid_core.wan import control, scail
from structvid_core.wan.shot import wan_shot

WORKFLOW = runpy.run_path(str(ROOT / "tools/workflows/scail2.py"))
SIZE = Size(64, 32)
BLUE, RED = 3, 1  # among SCAIL-2's seven mask channels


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


@pytest.fixture(scope="module")
def tiny_models(comfy):
    graph = Graph()
    for name, (_, folder) in WORKFLOW["MODELS"].items():
        if folder in ("diffusion_models", "vae", "loras"):
            graph.add("TestTinyWan", folder=folder, name=name)
    comfy.run(graph)


@given(st.integers(1, 400), st.sampled_from([9, 13, 81]))
def test_segments_give_each_frame_once(count, segment):
    def render(frames, anchor):
        made = (torch.tensor(frames) / 400).view(-1, 1, 1, 1).expand(-1, 1, 2, 3)
        assert len(frames) % 4 == 1 and len(frames) <= segment
        assert frames[0] == 0 if anchor is None else torch.allclose(anchor, made[:5], atol=1e-5)
        return made

    assert [round(400 * float(frame.mean())) for frame in scail.chained(count, render, segment)] == list(range(count))


def test_a_colour_shift_does_not_add_up_over_segments():
    def render(frames, anchor):
        return (torch.full((1, 2, 2, 3), 0.5) if anchor is None else anchor[-1:] + 0.02).expand(len(frames), 2, 2, 3)

    assert all(frame.mean() == pytest.approx(0.5, abs=1e-5) for frame in scail.chained(400, render))


def test_the_person_in_front_wins_and_colours_follow_roles():
    reference, driving = blocks([[0, 40]]), blocks([[8, 16]], tops=[4, 12]).renumbered([2, 1])
    shot = shot_of(reference, driving)
    (mask,), photo = scail.driving_masks(shot, [0]), scail.reference_mask(shot)
    assert mask[14, 20].tolist() == photo[14, 4].tolist() == [1, 0, 0]  # person 1: lower feet, second in order
    assert mask[6, 10].tolist() == photo[14, 44].tolist() == [0, 0, 1]


def test_a_photo_of_another_shape_is_padded_with_its_mask():
    shot = shot_of(blocks([[0, 48]]), blocks([[20, 28]]), size=Size(32, 32))
    assert shot.picture.shape == (32, 32, 3) and shot.reference.boxes()[0].tolist() == [
        [0, 12, 8, 20],
        [24, 12, 32, 20],
    ]
    assert shot_of(blocks([[0]]), blocks([[0]]), size=Size(0, 0)).size == (960, 480)


def test_replacing_keeps_the_scene_and_hides_the_dancer():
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


def test_a_seventh_person_is_refused(comfy):
    graph, seven = Graph(), blocks([list(range(0, 56, 8))], width=8)
    graph.add("PreviewImage", images=cast_to_wan(comfy, graph, "seven", seven, seven)[2])
    with pytest.raises(NodeError, match="7 people have roles, but SCAIL-2 tells at most 6"):
        comfy.run(graph)


@pytest.mark.parametrize("mode", ["animate", "replace"])
@pytest.mark.parametrize("model", ["VACE", "Wan Animate"])
def test_the_stock_nodes_take_our_controls(comfy, tiny_models, model, mode):
    graph, cast = Graph(), blocks([[step] for step in range(6)])
    ours = cast_to_wan(comfy, graph, "one", cast.at([0]), cast, "StructVidCastToWanControl", model=model, mode=mode)
    text = graph.add("CLIPTextEncode", clip=graph.add("TestWanText")[0], text="")[0]
    inputs = {"positive": text, "negative": text, "vae": graph.add("VAELoader", vae_name=WORKFLOW["VAE"])[0]}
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


def test_the_workflow_is_small_and_names_its_nodes_real_inputs(comfy):
    graph = WORKFLOW["scail2_multi_person"]()
    assert len(graph) <= 25
    for node in graph.values():
        inputs = comfy.get(f"/object_info/{node['class_type']}")[node["class_type"]]["input"]
        required, optional = (set(inputs.get(kind, ())) for kind in ("required", "optional"))
        assert required <= set(node["inputs"]) <= required | optional, node["class_type"]


def test_the_workflow_keeps_each_dancers_colour_for_200_frames(comfy, tiny_models):
    """The dancers have changed sides at both seams. Only the trackers and the two large encoders are stood in for."""
    walk = [0] * 20 + [*range(48)] + [48] * 92 + [*range(48, 0, -2)] + [0] * 16
    driving, folder = blocks([[left, 48 - left] for left in walk], tops=[0, 16]), comfy.base / "input"
    save_cast(folder / "scail-images.cast", blocks([[0, 48]]))
    save_cast(folder / "scail-video.cast", driving)
    write_image(folder / "scail.png", torch.zeros(32, 64, 3, dtype=torch.uint8))
    write_video(folder / "scail.mp4", driving.unpacked().any(1)[..., None].expand(-1, -1, -1, 3).byte() * 255, 24)

    graph = WORKFLOW["scail2_multi_person"]()
    ids = {node["class_type"]: key for key, node in graph.items()}
    for node in graph.values():
        if node["class_type"] == "StructVidIDMaskTracker":
            node.update(class_type="StructVidLoadCast", inputs={"file": f"scail-{next(iter(node['inputs']))}.cast"})
    for loader, stand_in in (("CLIPLoader", "TestWanText"), ("CLIPVisionLoader", "TestWanVision")):
        graph[ids[loader]] = {"class_type": stand_in, "inputs": {}}
    watched = graph.add("TestWatchScail", model=[ids["ModelSamplingSD3"], 0], name="scail")
    for name, changes in {
        "LoadImage": {"image": "scail.png"},
        "LoadVideo": {"file": "scail.mp4"},
        "StructVidAssignRoles": {"roles": "1=2, 2=1"},
        "StructVidCastToWan": {"width": 64},
        "StructVidScailSampler": {"model": watched[0]},
    }.items():
        graph[ids[name]]["inputs"].update(changes)

    result = open_clip(comfy.path(comfy.run(graph)[ids["SaveVideo"]]["images"][0]))
    assert (len(result), result.fps, result.size) == (200, 24, SIZE)
    masks = load_file(comfy.base / "output/scail.safetensors")
    assert len(masks) == 6
    for segment, start in enumerate((0, 76, 152)):
        colours = rearrange(masks[f"driving{segment}"], "(f c) t h w -> (t f) c h w", f=4)[3:][: 200 - start]
        cells = torch.nn.functional.avg_pool2d(driving.unpacked(slice(start, start + 81)).float(), 16)
        torch.testing.assert_close(
            colours[:, [RED, BLUE]], cells, atol=0.13, rtol=0
        )  # edges fall between half-size pixels
        photo = masks[f"reference{segment}"][:7, 0]
        assert photo[BLUE, 1:3, :2].all() and photo[RED, 1:3, 6:].all()
