"""The paper's generator and recognizer."""
