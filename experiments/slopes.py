"""How fast regret grows with ln t, over each tenfold of rounds."""

import numpy as np
import pandas as pd

from experiments.script import powers_of_ten


def curve_rounds(horizon):
    """Enough rounds for a smooth curve, with every power of ten among them."""
    return np.union1d(np.geomspace(1, horizon, 100).round(), powers_of_ten(10, horizon))


def slopes_by_decade(result):
    """For one policy whose runs were kept. One run's share shows if a rare run rules the mean."""
    ends = powers_of_ten(10, int(result.data["round"][-1]))
    regret = result.data.regret.sel(round=ends).isel(policy=0).transpose("run", "round")
    slopes = np.diff(regret.astype(float)) / np.diff(np.log(ends))
    return pd.DataFrame(
        {
            "slope": slopes.mean(0),
            "stderr": slopes.std(0, ddof=1) / len(slopes) ** 0.5,
            "median": np.median(slopes, axis=0),
            "largest run's share": slopes.max(0) / slopes.sum(0),
        },
        index=pd.Index(ends[1:], name="up to round"),
    )
