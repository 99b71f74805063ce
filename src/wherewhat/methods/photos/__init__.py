"""Our method for photographs: learn to draw, then turn the codes so each acts in one place."""
