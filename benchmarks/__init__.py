"""Scripts that measure speed and quality. A package, or pyarrow 17's stray one would hide it."""
