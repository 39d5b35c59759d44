"""Directing ComfyUI's Wan models with a cast: SCAIL-2, VACE and Wan Animate."""
