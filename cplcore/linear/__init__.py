"""Linear dependencies: Algorithm 1, K-plans and K-centres."""


def warm_up() -> None:
    """Compile the kernels, or load them from disk, by fitting a table that needs them all."""
    import numpy as np

    from cplcore.linear.extractor import DependencyExtractor
    from cplcore.solver import minimize_cpl

    # Two rounded rules among clutter.
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 40, 3000)
    y = x * rng.choice([1.0, 1.1, 1.0, 1.1, 1.0], 3000) + rng.normal(0, 3, 3000) * (x % 1 < 0.3)
    DependencyExtractor(target=1, effort="quick", random_state=0).fit(
        np.column_stack([x, y.round()])
    )
    # The solver has further kernels for problems with many terms.
    minimize_cpl(rng.normal(size=(3000, 10)), delta=y)
