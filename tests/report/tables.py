"""Small tables whose right report is known by construction."""

import numpy as np

import adamant_ml as am

HOSTILE = [
    "<script>document.title='run'</script>",
    '"><img src=x onerror=alert(1)>',
    "</style></title>{{ 7 * 7 }}&amp;",
    "[bold red]$x^2$ :smile: \\frac",
]


def crossing(count=60, names=("load", "idle", "low", "high"), offset=0.0):
    """The third name wins below a load of 0.5, and the fourth above. The second plays no part."""
    load, idle, low, high = names
    random = np.random.default_rng(0)
    return [
        {load: x, idle: y, "option": option, "cost": offset + cost * random.normal(1, 0.01)}
        for x, y in zip(np.linspace(0, 1, count), random.integers(3, size=count), strict=True)
        for option, cost in ((low, 10 + 20 * x), (high, 30 - 20 * x))
    ]


def fitted(table, fallback="ls-svm", deadline_us=None, safe=None, **reading):
    runs = table if isinstance(table, am.Measurements) else am.Measurements(table, **reading)
    return am.Selector.fit(runs, known="index", fallback=fallback, deadline_us=deadline_us, safe=safe)


def hostile():
    """Markup in a feature's name, in a category and in the options."""
    rows = crossing(20, HOSTILE)
    return fitted([row | {HOSTILE[1]: HOSTILE[row[HOSTILE[1]]]} for row in rows])
