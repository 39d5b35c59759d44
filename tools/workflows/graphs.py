"""The shipped templates."""

from typing import Any

import notes
from scail2 import scail2
from template import NOTE, Link, Node, Template

Job = dict[str, Link]  # the photo, both casts, and the clip or a camera, by the names of the conditioner's inputs

MODEL, PHOTO, CLIP, ROLES, RESULT = "Model", "Photo", "Clip", "Who plays whom", "Result"
PROMPT, PLAN, CORRECT = "Describe the result", "The plan", "Correct the clip's cast"
PROP_SEED = 22  # a blue club before a white wall
OWN_FOOTAGE = [[NOTE, MODEL], [PHOTO, CLIP], [ROLES], [RESULT]]
ON_THE_STAGE = [[NOTE, MODEL], ["Stage"], [ROLES], [RESULT]]


def rehearsal() -> Template:
    template = Template("Start here", "A rehearsal that needs\nno file and no download", notes.REHEARSAL, ON_THE_STAGE)
    template.group("Camera")
    orbit = template.add("Orbit", "StructVidPluckerCamera", move="orbit", amount=20)
    _staged_rehearsal(template, "rehearsal", seed=3, crossings=2, camera=orbit[0])
    return template


def multi_person_dance() -> Template:
    template = Template("Animate a photo", "Its characters follow\nthe performers of a clip", notes.DANCE, OWN_FOOTAGE)
    model = _model(template, "camanimate")
    _animate(template, model, "dance", _footage(template, model))
    return template


def camera_move() -> Template:
    front = [[NOTE, MODEL], [PHOTO, CLIP], [ROLES], ["Camera move"], [RESULT]]
    template = Template("Move the camera", "Animate a photo\nunder an orbit or a dolly", notes.CAMERA, front)
    model = _model(template, "camanimate")
    job = _footage(template, model)
    orbit = template.add("Camera move", "StructVidPluckerCamera", move="orbit", amount=30, reference_image=job["image"])
    _animate(template, model, "camera", job | {"camera": orbit[0]})
    return template


def passes() -> Template:
    template = Template(
        "Passes for compositing", "EXR files with depth,\nnormals and mattes", notes.PASSES, OWN_FOOTAGE
    )
    model = _model(template, "camanimate")
    _save_passes(template, "passes", *_animate(template, model, "passes", _footage(template, model)))
    return template


def human_object() -> Template:
    front = [[NOTE, MODEL], [PHOTO, CLIP], [CORRECT], [ROLES], [RESULT]]
    template = Template("A performer with a prop", "Click a ball or a sword,\nand get its matte", notes.PROP, front)
    model = _model(template, "camanimate")
    _save_passes(template, "prop", *_animate(template, model, "prop", _footage(template, model)))
    return template


def human_object_stage() -> Template:
    template = Template("Try a prop", "A rehearsal that needs\nno file and no download", notes.STAGE_PROP, ON_THE_STAGE)
    _staged_rehearsal(template, "prop_rehearsal", seed=PROP_SEED, scene="object", people=1)
    return template


def scail2_multi_person() -> Template:
    front = [[NOTE, MODEL, PROMPT], [PHOTO, CLIP], [ROLES], ["Segments and their references"], [RESULT]]
    template = Template("Animate on SCAIL-2", "The best pictures,\nfor a clip of any length", notes.SCAIL, front)
    job = _footage(template)
    job["reference_image"] = job.pop("image")
    sampler = scail2(template, "animate", notes.ANIMATE_PROMPT, job)
    template.add("Check identities", "StructVidCheckIdentities", **job | {"video": sampler[0], "driving": sampler[2]})
    _save(template, RESULT, "scail2", sampler[0])
    return template


def replace_people() -> Template:
    front = [[NOTE, MODEL, PROMPT], [PHOTO, CLIP], [ROLES], [PLAN], [RESULT]]
    template = Template("Replace people", "Put characters into\nyour clip, on SCAIL-2", notes.REPLACE, front)
    job, plate = _close_up(template, _footage(template))
    job["reference_image"] = job.pop("image")
    video = scail2(template, "replace", notes.REPLACE_PROMPT, job)[0]
    _save(template, RESULT, "replaced", template.add("Paste back", "StructVidPasteBack", plate=plate, video=video)[0])
    return template


def replace_rehearsal() -> Template:
    front = [[NOTE, MODEL], [PHOTO, CLIP], [ROLES], [PLAN], [RESULT]]
    template = Template(
        "Rehearse a replacement", "Check roles and crops\nwith no large download", notes.TRY_REPLACE, front
    )
    job, plate = _close_up(template, _footage(template))
    _, decoder = _generate(template, _model(template, "rehearsal"), job)
    pasted = template.add("Paste back", "StructVidPasteBack", plate=plate, images=decoder[0])
    _save(template, RESULT, "replaced_rehearsal", pasted[0])
    return template


TEMPLATES = [
    rehearsal,
    multi_person_dance,
    camera_move,
    passes,
    human_object,
    human_object_stage,
    scail2_multi_person,
    replace_people,
    replace_rehearsal,
]


def _model(template: Template, name: str) -> Link:
    return template.add(MODEL, "StructVidLoadModel", model=name)[0]


def _footage(template: Template, model: Link | None = None) -> Job:
    """With a `model`, only the frames that it will use are tracked."""
    add = template.add
    thinning = {"model": model, "every": 0} if model else {}
    photo = add(PHOTO, "LoadImage", image="reference.png")[0]
    clip = add(CLIP, "LoadVideo", file="driving.mp4")[0]
    template.group("Finding people")
    characters = add("Find the characters", "StructVidIDMaskTracker", images=photo)[0]
    characters = add("Pose the characters", "StructVidAddPoses", cast=characters, images=photo)[0]
    performers = add("Track the performers", "StructVidIDMaskTracker", video=clip, **thinning)[0]
    performers = add(CORRECT, "StructVidEditCast", cast=performers, video=clip)[0]
    performers = add("Pose the performers", "StructVidAddPoses", cast=performers, video=clip)[0]
    casts = {"reference": characters, "driving": performers}
    roles = add(ROLES, "StructVidAssignRoles", **casts, reference_image=photo, video=clip)
    return {"image": photo, "reference": roles[0], "driving": roles[1], "video": clip}


def _close_up(template: Template, job: Job) -> tuple[Job, Link]:
    """The job for each group, and the plate."""
    casts = {"reference": job["reference"], "driving": job["driving"]}
    close_up = template.add(PLAN, "StructVidCloseUp", reference_image=job["image"], **casts, video=job["video"])
    return {"image": close_up[0], "reference": close_up[1], "driving": close_up[2], "video": close_up[3]}, close_up[4]


def _staged_rehearsal(template: Template, name: str, **scene: Any) -> None:
    stage = template.add("Stage", "StructVidStage", **scene)
    pictures = {"reference_image": stage[0], "images": stage[1]}
    roles = template.add(ROLES, "StructVidAssignRoles", reference=stage[2], driving=stage[3], **pictures)
    job = {"image": stage[0], "reference": roles[0], "driving": roles[1], "camera": stage[4]}
    _, decoder = _animate(template, _model(template, "rehearsal"), name, job)
    template.group("Depth and normals")
    for title, output in (("Depth", 3), ("Normals", 2)):
        video = template.add(f"{title} as a video", "CreateVideo", images=decoder[output], fps=decoder[4])
        _save(template, title, f"{name}_{title.lower()}", video[0])


def _generate(template: Template, model: Link, job: Job) -> tuple[Node, Node]:
    """The conditioner and the decoder."""
    template.group("Rendering")
    conditioner = template.add("Frame the shot", "StructVidMaskPoseConditioner", model=model, **job)
    take = template.add("Sampler", "StructVidMultiModalSampler", model=model, shot=conditioner[0])
    return conditioner, template.add("Decode", "StructVidDepthNormalDecoder", take=take[0])


def _animate(template: Template, model: Link, name: str, job: Job) -> tuple[Node, Node]:
    conditioner, decoder = _generate(template, model, job)
    parts = {"frames": decoder[0], "cast": conditioner[4], "audio": conditioner[3]}
    _save(template, RESULT, name, template.add("Restore the frame rate", "StructVidRestoreFrameRate", **parts)[0])
    return conditioner, decoder


def _save_passes(template: Template, name: str, conditioner: Node, decoder: Node) -> None:
    maps = {"frames": decoder[0], "depth": decoder[1], "normals": decoder[2]}
    shot = {"cast": conditioner[4], "camera": conditioner[5]}
    template.add("Save the passes", "StructVidSavePasses", filename_prefix=f"structvid/{name}", **maps, **shot)


def _save(template: Template, title: str, name: str, video: Link) -> None:
    template.add(title, "SaveVideo", video=video, filename_prefix=f"structvid/{name}")
