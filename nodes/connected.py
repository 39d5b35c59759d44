"""Which outputs of a node are read, so that it need not make the others."""

from collections.abc import Iterable

from server import PromptServer


def connected_outputs(node_id: str, outputs: Iterable[int]) -> list[int]:
    """Those of `outputs` that the running prompt reads.

    Return it from `fingerprint_inputs` too, so that connecting another output runs the node again. ComfyUI hides the
    prompt from fingerprints, so this asks its queue.
    """
    running, _ = PromptServer.instance.prompt_queue.get_current_queue_volatile()
    prompt = next((prompt for _, _, prompt, *_ in running if node_id in prompt), None)
    if prompt is None:  # A loop node made this one while running.
        return list(outputs)
    inputs = [value for node in prompt.values() for value in node.get("inputs", {}).values()]
    return [output for output in outputs if [node_id, output] in inputs]
