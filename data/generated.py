"""The made-up example tables. Each is seeded, so a rebuild gives the same file."""

import numpy as np
import pandas as pd

CONTRACT_CUSTOMERS = ("Customer 03", "Customer 08", "Customer 11", "Customer 17", "Customer 22")
TARIFFS = {  # price per kilogram, and the fixed charge
    "standard": (1.45, 18.0),
    "contract": (0.85, 0.0),
    "express": (2.35, 40.0),
    "express on a Saturday": (2.35, 125.0),
}
INCOME_TAX = {"Coast": 0.18, "Hills": 0.15, "Plains": 0.215}
GRAVITATIONAL_CONSTANT = 6.674e-11


def invoices(rows: int = 1200, mistyped: int = 12) -> pd.DataFrame:
    """Half a year of a carrier's invoices, priced by weight under four tariffs."""
    rng = np.random.default_rng(1)
    days = pd.bdate_range("2025-01-02", "2025-06-30", freq="C", weekmask="Mon Tue Wed Thu Fri Sat")
    dates = pd.DatetimeIndex(np.sort(rng.choice(days, rows)))
    customers = [f"Customer {number:02}" for number in rng.integers(1, 25, rows)]
    saturday = dates.day_of_week == 5
    express = rng.random(rows) < np.where(saturday, 0.6, 0.22)
    tariffs = np.select(
        [express & saturday, express, np.isin(customers, CONTRACT_CUSTOMERS)],
        ["express on a Saturday", "express", "contract"],
        "standard",
    )
    per_kg, fixed = np.array([TARIFFS[name] for name in tariffs]).T
    weight = np.round(8 + 240 * rng.beta(1.4, 1.8, rows), 1)
    total = np.round(per_kg * weight + fixed, 2)
    for row in rng.choice(np.flatnonzero(total >= 100), mistyped, replace=False):
        total[row] = _mistype(total[row])
    return pd.DataFrame(
        {
            "invoice": [f"INV-{25001 + row}" for row in range(rows)],
            "date": dates,
            "customer": customers,
            "service": np.where(express, "express", "standard"),
            "depot": rng.choice(["North", "South", "East", "West"], rows),
            "parcels": 1 + rng.poisson(2.5, rows),
            "distance_km": rng.integers(5, 420, rows),
            "weight_kg": weight,
            "total": [f"{value:.2f}" for value in total],
        }
    )


def _mistype(amount: float) -> float:
    """Swap the tens and the units or, where they are equal, lose one of them."""
    hundreds, tens, units, *cents = list(f"{amount:.2f}")
    return float("".join([hundreds, units, tens if tens != units else "", *cents]))


def payroll(rows: int = 900) -> pd.DataFrame:
    """A week's pay slips, with overtime, a capped pension, tax by region, and six typing errors."""
    rng = np.random.default_rng(5)
    table = pd.DataFrame(
        {
            "slip": [f"S-{4001 + row}" for row in range(rows)],
            "region": rng.choice(list(INCOME_TAX), rows),
            "age": rng.integers(19, 66, rows),
            "hours": rng.integers(48, 98, rows) / 2,
            "wage": np.round(rng.gamma(9, 2.7, rows) + 8, 2),
            "allowance": rng.choice([0, 0, 0, 25, 40, 85.5], rows),
        }
    )
    table["extra_hours"] = (table["hours"] - 38).clip(0)
    table["pay"] = table.eval("wage * (hours + 0.25 * extra_hours) + allowance").round(2)
    table["pension"] = (0.045 * table["pay"]).clip(upper=60).round(2)
    table["tax"] = (table["pay"] * table["region"].map(INCOME_TAX)).round(2)
    table["paid_out"] = table.eval("pay - pension - tax").round(2)
    slips = {"hours": 10, "wage": 10, "pension": -1, "tax": 0.1}
    for row, (name, factor) in zip((211, 87, 640, 402), slips.items(), strict=True):
        table.loc[row, name] = round(factor * table.loc[row, name], 3)
    for row, name in ((35, "paid_out"), (777, "pay")):
        whole, cents = f"{table.loc[row, name]:.2f}".split(".")
        table.loc[row, name] = float(f"{whole[:-2]}{whole[-1]}{whole[-2]}.{cents}")
    return table


def three_planes() -> pd.DataFrame:
    """Three noisy planes in space, among points that lie on none."""
    rng = np.random.default_rng(2)
    planes = {"A": (400, 0.8, 0.5, 1.0), "B": (300, -0.6, 0.3, 12.0), "C": (200, 0.2, -1.1, 6.0)}
    parts = []
    for name, (rows, along_x, along_y, height) in planes.items():
        x, y = rng.uniform(0, 10, (2, rows))
        z = along_x * x + along_y * y + height + rng.normal(0, 0.05, rows)
        parts.append(pd.DataFrame({"x": x, "y": y, "z": z, "plane": name}))
    outliers = rng.uniform([0, 0, -5], [10, 10, 15], (45, 3))
    parts.append(pd.DataFrame(outliers, columns=["x", "y", "z"]).assign(plane="outlier"))
    return pd.concat(parts).sample(frac=1, random_state=rng).round(3)


def gravity(rows: int = 400) -> pd.DataFrame:
    """Newton's law, the kernel paper's eq. 7, with forces measured to about 1%."""
    rng = np.random.default_rng(3)
    mass_1, mass_2 = np.round(10 ** rng.uniform(1, 4, (2, rows)), 1)
    distance = np.round(10 ** rng.uniform(0, 1.5, rows), 3)
    force = GRAVITATIONAL_CONSTANT * mass_1 * mass_2 / distance**2 * rng.lognormal(0, 0.01, rows)
    return pd.DataFrame(
        {
            "mass_1": mass_1,
            "mass_2": mass_2,
            "distance": distance,
            "force": [f"{value:.4e}" for value in force],
        }
    )


def two_rings(rows: int = 600) -> pd.DataFrame:
    """One ring inside another: two groups that no straight line separates."""
    rng = np.random.default_rng(4)
    outer = rng.random(rows) < 0.6
    radius = np.where(outer, 3.0, 1.0) + rng.normal(0, 0.12, rows)
    angle = rng.uniform(0, 2 * np.pi, rows)
    return pd.DataFrame(
        {
            "x": radius * np.cos(angle),
            "y": radius * np.sin(angle),
            "ring": np.where(outer, "outer", "inner"),
        }
    ).round(3)
