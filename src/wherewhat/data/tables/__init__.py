"""Tables of labels or codes, in the formats that people keep them in."""
