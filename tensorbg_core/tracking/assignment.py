"""Choosing pairs so that nothing is in two of them, and their total cost is least."""

import numpy as np

from tensorbg_core.tracking.columns import Floats, Integers

COST_STEPS = 1000  # Costs are rounded to whole steps, so that the last bits of a float cannot change the choice.


def assign(earlier: Integers, later: Integers, costs: Floats, worst: float) -> Integers:
    """Return the indices of the candidate pairs to use. An `earlier` item that stays single costs `worst`."""
    cheap = np.flatnonzero(costs < worst)
    if not len(cheap):
        return cheap
    # A question about one store never gets here, and the import takes a tenth of a second.
    from scipy.sparse import csgraph, csr_array

    cheap, count = cheap[np.argsort(costs[cheap], kind="stable")], later.max() + 1
    codes, once = np.unique(earlier[cheap] * count + later[cheap], return_index=True)
    cheap = cheap[once]
    sources, rows = np.unique(earlier[cheap], return_inverse=True)
    targets, columns = np.unique(later[cheap], return_inverse=True)
    spare = np.arange(len(sources))  # a column for each row, which stands for having no partner
    weights = np.append(costs[cheap], np.full(len(spare), worst))
    weights = np.rint((weights - weights.min()) * COST_STEPS) + 1
    places = np.append(rows, spare), np.append(columns, len(targets) + spare)
    rows, columns = csgraph.min_weight_full_bipartite_matching(csr_array((weights, places)))
    is_real = columns < len(targets)
    return cheap[np.searchsorted(codes, sources[rows[is_real]] * count + targets[columns[is_real]])]
