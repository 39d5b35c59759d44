"""A small workflow of the templates' shape, on a generated scene."""

from .comfy import Graph


def staged_video(model, seed=1, size=(64, 96), **connected):
    """The graph and its Assign Roles. `connected` are functions that add a source for an input of the conditioner."""
    graph = Graph()
    stage = graph.add("StructVidStage", seed=seed, people=2, scene="cross", frames=2, width=64, height=96, crossings=1)
    roles = graph.add("StructVidAssignRoles", reference=stage[2], driving=stage[3], roles="")
    loaded = graph.add("StructVidLoadModel", model=model)[0]
    shot = graph.add(
        "StructVidMaskPoseConditioner", model=loaded, image=stage[0], reference=roles[0], driving=roles[1],
        width=size[0], height=size[1], every=1, framing="crop or pad",
        **{name: source(graph) for name, source in connected.items()},
    )  # fmt: skip
    frames = graph.add("StructVidDepthNormalDecoder", take=graph.sampler(loaded, shot[0])[0])[0]
    video = graph.add("CreateVideo", images=frames, fps=shot[2])[0]
    graph.add("SaveVideo", video=video, filename_prefix="staged", format="auto", codec="auto")
    return graph, roles
