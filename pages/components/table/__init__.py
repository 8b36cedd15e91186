"""The parts of the Start and Prepare pages."""
