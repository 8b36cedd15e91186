"""The parts of the Kernel clustering and Pendigits pages."""
