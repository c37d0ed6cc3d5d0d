"""An operator with a whole Pod around it, and the means to make it an image with no container engine."""
