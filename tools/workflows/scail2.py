"""The SCAIL-2 workflow. Its model files and sampling settings are those of ComfyUI's own SCAIL-2 template."""

from support.comfy import Graph

UNET = "wan2.1_14B_SCAIL_2_int8_convrot.safetensors"
QUALITY = "wan2.1_SCAIL_2_DPO_lora_bf16.safetensors"
SPEED = "lightx2v_I2V_14B_480p_cfg_step_distill_rank64_bf16.safetensors"
VAE = "Wan2_1_VAE_bf16.safetensors"
TEXT = "umt5_xxl_fp8_e4m3fn_scaled.safetensors"
VISION = "clip_vision_h.safetensors"

_SCAIL = "https://huggingface.co/Comfy-Org/SCAIL-2/resolve/main"
_KIJAI = "https://huggingface.co/Kijai/WanVideo_comfy/resolve/main"
_WAN = "https://huggingface.co/Comfy-Org/Wan_2.1_ComfyUI_repackaged/resolve/main/split_files"
MODELS = {
    UNET: (f"{_SCAIL}/diffusion_models/{UNET}", "diffusion_models"),
    QUALITY: (f"{_SCAIL}/loras/{QUALITY}", "loras"),
    SPEED: (f"{_KIJAI}/Lightx2v/{SPEED}", "loras"),
    VAE: (f"{_KIJAI}/{VAE}", "vae"),
    TEXT: (f"{_WAN}/text_encoders/{TEXT}", "text_encoders"),
    VISION: (f"{_WAN}/clip_vision/{VISION}", "clip_vision"),
}


def scail2_multi_person() -> Graph:
    graph = Graph()
    photo, video = graph.add("LoadImage", image="reference.png")[0], graph.add("LoadVideo", file="driving.mp4")[0]
    actors = graph.add("StructVidIDMaskTracker", images=photo)[0]
    dancers = graph.add("StructVidIDMaskTracker", video=video)[0]
    both = {"reference_image": photo, "video": video}
    roles = graph.add("StructVidAssignRoles", reference=actors, driving=dancers, roles="", **both)
    # The sampler reads the whole clip through `shot`, so one frame is all that has to be handed out as images.
    layout = {"mode": "animate", "width": 0, "height": 0, "start": 0, "length": 1}
    cast = graph.add("StructVidCastToWan", reference=roles[0], driving=roles[1], **layout, **both)

    model = graph.add("UNETLoader", unet_name=UNET, weight_dtype="default")[0]
    for lora, strength in ((QUALITY, 1.0), (SPEED, 0.8)):
        model = graph.add("LoraLoaderModelOnly", model=model, lora_name=lora, strength_model=strength)[0]
    text = graph.add("CLIPLoader", clip_name=TEXT, type="wan")[0]
    vision = graph.add("CLIPVisionLoader", clip_name=VISION)[0]
    result = graph.add(
        "StructVidScailSampler",
        model=graph.add("ModelSamplingSD3", model=model, shift=5.0)[0],
        positive=graph.add("CLIPTextEncode", clip=text, text="Two people dance together.")[0],
        negative=graph.add("CLIPTextEncode", clip=text, text="")[0],
        vae=graph.add("VAELoader", vae_name=VAE)[0],
        clip_vision_output=graph.add("CLIPVisionEncode", clip_vision=vision, image=cast[3], crop="none")[0],
        shot=cast[0],
        seed=0,
        steps=6,
        cfg=1.0,
        sampler_name="euler",
        scheduler="simple",
        segment=81,
        pose_strength=1.0,
    )
    graph.add("SaveVideo", video=result[0], filename_prefix="structvid/scail2", format="auto", codec="auto")
    return graph
