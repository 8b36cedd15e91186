"""The CPL criteria Φ and Ψ, their exact minimiser, and its path as the cost level λ rises."""

from cplcore.solver.criterion import Vertex, minimize_cpl
from cplcore.solver.path import cost_path, kept_features

__all__ = ["Vertex", "cost_path", "kept_features", "minimize_cpl"]
