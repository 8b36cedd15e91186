"""Searching and checking tables that are larger than memory."""
