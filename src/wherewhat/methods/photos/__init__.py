"""Our method for photographs: find controls in frozen features, then learn to draw them."""
