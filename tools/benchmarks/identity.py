"""Whether a model keeps people apart, on stage scenes of 384x256 and 8 frames that chose none of its settings.

python tools/benchmarks/identity.py rehearsal
python tools/benchmarks/identity.py rehearsal-together --camera static
"""

import argparse
from dataclasses import replace

from trial import Trial, print_table, scenes

from structvid_core.backbones.together import Together
from structvid_core.diffusion.interface import UNBOUND
from structvid_core.diffusion.sample import Sampling
from structvid_core.size import Size
from structvid_core.stage.scene import CAMERAS
from structvid_core.weights.checkpoint import grow
from structvid_core.weights.load import load_model

SIZE = Size(384, 256)
FRAMES = 8
DEFAULT = Trial(Sampling())
BINDING_OFF = Trial(Sampling(binding=UNBOUND))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--scenes", type=int, default=50, help="for each cell")
    parser.add_argument("--camera", choices=CAMERAS, default="random")
    args = parser.parse_args()
    model = load_model(args.model)

    def table(name: str, people: list[int], shown: list[str], trials: dict[str, Trial], **options: object) -> None:
        played = scenes(args.scenes, people, FRAMES, size=SIZE, camera=args.camera, **options)
        print_table(name, played, shown, {title: (model, trial) for title, trial in trials.items()})

    shown = ["looks", "frame", "people"]
    others = {"no identity control": replace(BINDING_OFF, anonymous=True), "rough casts": replace(DEFAULT, rough=True)}
    table("Two people", [2], shown, {"default": DEFAULT} | others)
    table("Roles exchanged", [2], shown, {"default": replace(DEFAULT, exchanged=True)}, looks=(2, 1))
    table("Three to five", [3, 4, 5], shown, {"default": DEFAULT})
    table("Twins", [2], ["garments", "frame", "people"], {"default": DEFAULT, "binding off": BINDING_OFF}, twins=True)
    if isinstance(model.backbone, Together):
        # It was trained with them, so this shows how much it leans on them, and not what the tokens alone could learn.
        model = replace(model, backbone=grow(model.backbone, replace(model.backbone.config, paint_faces=False)))
        table("Two people, with the painted face vectors withheld", [2], shown, {"default": DEFAULT})


if __name__ == "__main__":
    main()
