"""Network layers. Activations are channels last throughout."""
