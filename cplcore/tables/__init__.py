"""Reading the tables that people have, preparing them for a search, and the examples.

file --read--> Reading --Recipe.apply--> Prepared
"""

from cplcore.tables.examples import EXAMPLES, Example, load_example
from cplcore.tables.features import FEATURE_MAPS, Feature
from cplcore.tables.filters import Filter
from cplcore.tables.missing import MissingCode, likely_missing_codes
from cplcore.tables.options import ReadOptions
from cplcore.tables.power_laws import power_law
from cplcore.tables.reading import Reading, ReadingWarning, read, read_table
from cplcore.tables.recipe import Join, Prepared, Recipe

__all__ = [
    "EXAMPLES",
    "FEATURE_MAPS",
    "Example",
    "Feature",
    "Filter",
    "Join",
    "MissingCode",
    "Prepared",
    "ReadOptions",
    "Reading",
    "ReadingWarning",
    "Recipe",
    "likely_missing_codes",
    "load_example",
    "power_law",
    "read",
    "read_table",
]
