"""Kernel clustering, for groups that no hyperplane describes.

Equation numbers are those of Ramesh, Manjula, Jena and Sastry, "Dimensionality Reduction for
Optimal Clustering in Data Mining".
"""

from cplcore.kernel.check import KernelCheck, check_kernel
from cplcore.kernel.functions import Kernel
from cplcore.kernel.kmeans import KernelKMeans
from cplcore.kernel.leader import Leader
from cplcore.kernel.spectral import Spectral

__all__ = ["Kernel", "KernelCheck", "KernelKMeans", "Leader", "Spectral", "check_kernel"]
