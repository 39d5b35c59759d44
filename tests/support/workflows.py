"""Running a saved workflow quickly, with stand-ins for the large weights."""

from structvid_core.media.video import open_clip

from .comfy import Graph

ENCODER_LOADERS = ("VAELoader", "CLIPVisionLoader", "ImageOnlyCheckpointLoader")
QUICK = {"StructVidIDMaskTracker": {"size": 512, "every": 50}, "StructVidAddPoses": {"estimator": "mediapipe"}}
WAN_STAND_INS = {"CLIPLoader": "TestWanText", "CLIPVisionLoader": "TestWanVision"}


def adjusted(prompt, changes, without=()):
    """With `QUICK` settings, inputs changed by node class, and the nodes of some classes deleted."""
    kept = {key: node for key, node in prompt.items() if node["class_type"] not in without}
    graph = Graph()
    for key, node in kept.items():
        kind = node["class_type"]
        inputs = {name: value for name, value in node["inputs"].items() if not is_link(value) or value[0] in kept}
        graph[key] = {"class_type": kind, "inputs": inputs | (QUICK | changes).get(kind, {})}
    return graph


def is_link(value):
    return isinstance(value, list)


def videos(comfy, graph):
    """Run a graph, and open what its Save Video nodes wrote."""
    shown = comfy.run(graph)
    savers = [key for key, node in graph.items() if node["class_type"] == "SaveVideo"]
    return [open_clip(comfy.path(shown[key]["images"][0])) for key in savers]


def on_tiny_wan(comfy, workflow, graph):
    """Write tiny files under the names that the workflow's loaders ask for, and stand in for its two encoders."""
    files = Graph()
    for node in workflow["nodes"]:
        for file in node["properties"].get("models", []):
            if file["directory"] in ("diffusion_models", "vae", "loras"):
                files.add("TestTinyWan", folder=file["directory"], name=file["name"])
    comfy.run(files)
    for node in graph.values():
        if stand_in := WAN_STAND_INS.get(node["class_type"]):
            node.update(class_type=stand_in, inputs={})
    return graph
