"""The pack must load in a stock ComfyUI, and change nothing in it."""

import ast
import re
import sys

from support.comfy import ROOT

# What ComfyUI's requirements install, under the names that they are imported by, and its own modules.
STOCK = {"PIL", "av", "einops", "filelock", "numpy", "psutil", "pydantic", "safetensors", "scipy", "torch", "tqdm"}
STOCK |= {"aiohttp", "comfyui_version", "torchvision"}
STOCK |= {"comfy", "comfy_api", "comfy_execution", "execution", "folder_paths", "nodes", "server"}
COMMAND_LINE_ONLY = {"bench", "cli", "dataset", "train"}


def test_the_requirements_are_comfyuis_own_and_name_no_version(comfy_source):
    ours = [line for line in (ROOT / "requirements.txt").read_text().splitlines() if not line.startswith("#")]
    theirs = re.findall(r"^[\w-]+", (comfy_source / "requirements.txt").read_text(), re.MULTILINE)
    assert ours and set(ours) <= set(theirs)


def test_loading_the_nodes_imports_nothing_that_comfyui_lacks():
    imported = set()
    for file in [*(ROOT / "nodes").glob("*.py"), *(ROOT / "structvid_core").rglob("*.py")]:
        if file.parent.name not in COMMAND_LINE_ONLY:
            for statement in ast.parse(file.read_text(encoding="utf-8")).body:
                if isinstance(statement, ast.Import):
                    imported |= {alias.name.split(".")[0] for alias in statement.names}
                elif isinstance(statement, ast.ImportFrom) and not statement.level:
                    imported.add(statement.module.split(".")[0])
    assert "torch" in imported and imported - sys.stdlib_module_names <= STOCK
