"""Linear dependencies: Algorithm 1, K-plans and K-centres."""


def warm_up() -> None:
    """Compile the kernels, or load them from disk, by fitting a small table."""
    import numpy as np

    from cplcore.linear.extractor import DependencyExtractor

    x = np.random.default_rng(0).standard_normal((200, 2))
    DependencyExtractor(random_state=0).fit(np.column_stack([x, x.sum(axis=1)]))
