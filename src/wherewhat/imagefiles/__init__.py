"""Reading and writing one image file, with its depth, colour profile and metadata.

Training, editing and the explorer all read files through `reading.open_image`.
"""
