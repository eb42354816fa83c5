"""Evidence for people to read: the gate in words, plots, Grad-CAM, the page and the model card."""
