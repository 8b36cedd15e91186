"""The parts of the pages that fit equations."""
