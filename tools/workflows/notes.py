"""What each template says to the artist."""

_FIRST_STEPS = """1. Load a **Photo** and a **Clip**, and press Run.
2. In **Who plays whom**, click a character and then a performer, and run again.
"""
_SLIPS = "\n\nIf the tracker slips, mend it in **Correct the clip's cast**, below."
_MODELS = """
**Model** lists the files that it needs, and has a button that downloads them. Choose “rehearsal” there to check \
a shot first, as simple figures."""
_FIGURES = "The rehearsal model ships with the pack. It draws simple figures, not photos."
_SCAIL = """
SCAIL-2 was trained on long descriptions. In **Describe the result**, replace the first sentence with each character's \
looks, what they do, and where. Name them by looks, not by left and right.

ComfyUI offers to download its 29 GB. If a render stops, press Run to resume it."""

REHEARSAL = f"""Press Run: two figures cross twice under an orbit. Then type “1=2, 2=1” in **Who plays whom** and \
run again: they exchange looks.

{_FIGURES}

For your own photo and clip, open **multi_person_dance**. To put characters into a clip, open **replace_people**."""
DANCE = _FIRST_STEPS + _MODELS + _SLIPS
CAMERA = f"""{_FIRST_STEPS}3. Choose a **Camera move**. Chain more of that node for moves in turn or together.
{_MODELS}"""
PASSES = f"""{_FIRST_STEPS}
Beside the video, you get a folder of EXR files with depth, normals and a soft matte for each character, and the camera.
{_MODELS}"""
PROP = f"""1. Load a **Photo** and a **Clip**, and press Run.
2. In **Correct the clip's cast**, press Add prop, click the ball or sword, and press Apply.
3. Run again. The prop has its own matte in the passes.

This model is not told of the prop, so it may not draw it. **replace_people** keeps the clip's own prop in front.
{_MODELS}"""
STAGE_PROP = f"""Press Run. The model is given the figure's pose and mask, and nothing about the club.

{_FIGURES} For your own footage, open **human_object**."""
SCAIL = f"""{_FIRST_STEPS}
To try a few frames first, type “0-32” as “trial”.
{_SCAIL}"""
REPLACE = f"""{_FIRST_STEPS}
To see **The plan** before any rendering, select it and press its own run button. To try a few frames, type “0-32” as \
its “trial”.
{_SCAIL}"""
TRY_REPLACE = f"""{_FIRST_STEPS}
**The plan** shows each group's crop. Those with a role are replaced, and every other pixel stays the clip's own.

{_FIGURES} For the real picture, open **replace_people**.{_SLIPS}"""

ANIMATE_PROMPT = (
    "A realistic video of two people dancing together in the place where they were photographed. Each keeps their "
    "own face, hair, build and clothes from the first frame to the last. They move with natural weight and rhythm: "
    "their feet meet the ground firmly, their hands stay clearly drawn, and hair and fabric swing a moment behind "
    "each turn. When one passes in front of the other, both stay whole and distinct. Soft, even light falls on them"
    " from one side and casts gentle shadows on the ground. The camera shows them at eye level, and the picture is "
    "sharp and finely detailed, with natural colours and a steady background."
)
# One prompt serves every group, so it counts nobody.
REPLACE_PROMPT = (
    "A realistic video of people moving through a real location. Each keeps their own face, hair, build and clothes"
    " from the first frame to the last. They move with natural weight: their feet meet the ground firmly, their "
    "hands close properly round whatever they hold, and hair and fabric follow each movement. The light of the "
    "scene falls on them as it does on their surroundings, and they cast matching shadows. The background and "
    "everyone else in it stay as they are. The picture is sharp and finely detailed, with natural colours."
)
