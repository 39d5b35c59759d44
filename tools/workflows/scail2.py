"""SCAIL-2 in a template. Its model files and sampling settings are those of ComfyUI's own SCAIL-2 template."""

from template import Link, Node, Template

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


def scail2(template: Template, mode: str, prompt: str, job: dict[str, Link]) -> Node:
    """Adds the models, the plan and the sampler, which it returns. `job` is the photo, both casts and the clip."""
    add = template.add
    template.group("SCAIL-2's other files")
    model = add("Model", "UNETLoader", unet_name=UNET, weight_dtype="default")[0]
    model = add("Quality LoRA", "LoraLoaderModelOnly", model=model, lora_name=QUALITY, strength_model=1.0)[0]
    model = add("Six-step LoRA", "LoraLoaderModelOnly", model=model, lora_name=SPEED, strength_model=0.8)[0]
    model = add("Noise shift", "ModelSamplingSD3", model=model, shift=5.0)[0]
    text = add("Text encoder", "CLIPLoader", under_last=True, clip_name=TEXT, type="wan")[0]
    vision = add("Image encoder", "CLIPVisionLoader", under_last=True, clip_name=VISION)[0]
    vae = add("VAE", "VAELoader", under_last=True, vae_name=VAE)[0]

    template.group("Rendering")
    negative = add("What to avoid (above cfg 1)", "CLIPTextEncode", clip=text, text="")[0]
    plan = add("Segments and their references", "StructVidCastToWan", mode=mode, **job)
    return add(
        "SCAIL-2 Sampler",
        "StructVidScailSampler",
        model=model,
        positive=add("Describe the result", "CLIPTextEncode", clip=text, text=prompt)[0],
        negative=negative,
        vae=vae,
        clip_vision=vision,
        shot=plan[0],
        steps=6,
        cfg=1.0,
    )
