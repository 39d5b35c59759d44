"""A run that cannot reach its end does no work."""

import pytest
from support.comfy import Graph, NodeError
from support.staged_graph import staged_video


def test_a_run_whose_video_cannot_be_made_is_refused_whole(comfy):
    graph, _ = staged_video("rehearsal", vae=lambda graph: graph.add("VAELoader", vae_name="absent.safetensors")[0])
    reply = comfy.post("/prompt", {"prompt": graph})
    assert reply.status_code == 400
    assert [error["class_type"] for error in reply.json()["node_errors"].values()] == ["VAELoader"]


def test_a_part_of_it_can_still_be_run(comfy):
    graph, roles = staged_video("absent.safetensors")
    reply = comfy.post("/prompt", {"prompt": graph, "partial_execution_targets": [roles.id]})
    assert roles.id in comfy.result(reply.json()["prompt_id"])


def test_a_broken_branch_that_we_do_no_work_for_stops_nothing(comfy):
    graph, _ = staged_video("rehearsal")
    graph.add("StructVidSaveCast", filename_prefix="loose")
    graph.add("PreviewImage", images=graph.add("LoadImage", image="absent.png")[0])
    reply = comfy.post("/prompt", {"prompt": graph})
    assert comfy.result(reply.json()["prompt_id"])


def test_a_later_nodes_check_stops_the_first_node(comfy):
    (comfy.base / "models/structvid/cut.safetensors").write_bytes(b"cut short")
    graph, _ = staged_video("cut.safetensors", seed=77)
    with pytest.raises(NodeError, match="cut short") as raised:
        comfy.run(graph)
    (comfy.base / "models/structvid/cut.safetensors").unlink()
    assert raised.value.executed == []


@pytest.mark.parametrize(("prefix", "message"), [("../away", "not inside"), ("a-file/video", "is a file")])
def test_save_videos_path_is_checked_first(comfy, prefix, message):
    (comfy.base / "output/a-file").touch()
    graph, _ = staged_video("rehearsal", seed=78)
    graph[str(len(graph))]["inputs"]["filename_prefix"] = prefix
    with pytest.raises(NodeError, match=f"because of Save Video.*{message}") as raised:
        comfy.run(graph)
    assert raised.value.executed == []


def test_a_workflow_without_our_nodes_is_left_alone(comfy):
    graph = Graph()
    shown = graph.add("PreviewImage", images=graph.add("EmptyImage", width=8, height=8, batch_size=1, color=0)[0])
    graph.add("PreviewImage", images=graph.add("LoadImage", image="absent.png")[0])
    reply = comfy.post("/prompt", {"prompt": graph})
    assert shown.id in comfy.result(reply.json()["prompt_id"])


def test_cached_nodes_send_what_they_show_again(comfy):
    graph, _ = staged_video("rehearsal")
    first = comfy.run(graph)
    assert comfy.run(graph) == first and len(first) > 3
