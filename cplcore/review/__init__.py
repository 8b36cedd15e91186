"""Expert review: judging equations, keeping that work, and using it on new data."""

from cplcore.review.analysis import Analysis
from cplcore.review.checking import Checker
from cplcore.review.file import load, save
from cplcore.review.review import Review

__all__ = ["Analysis", "Checker", "Review", "load", "save"]
