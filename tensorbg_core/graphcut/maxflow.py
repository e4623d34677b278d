"""An exact minimum cut on a 4-neighbour grid, with work in proportion to the outline of the answer.

A pixel's *excess* is its score less what it has sent to its neighbours. The cut is found when no excess can reach a
deficit along edges that have room; the pixels that excess can reach are then the smallest minimiser.

A round searches breadth first from the pixels with excess, through those at zero, to the nearest deficits, and then
pulls these back down the search tree. Each round that finds a deficit cancels some excess, so the rounds end. The
insides of objects and of the background are never visited.

Most outlines are settled after a few rounds, and a few take dozens. So a round starts only near the places where the
last one moved flow. Once such a round finds nothing, the next starts from everywhere, and only that can end the cut.
"""

from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np
from numba import uint32
from numpy.typing import NDArray

from tensorbg_core.simd.compiler import inner, kernel, unrolled
from tensorbg_core.simd.lanes import Lanes, Memory
from tensorbg_core.simd.numba_internals import trailing_zeros

BLOCK = 32  # pixels that a scan takes at once
WALL = 32767  # the excess of the padding: positive, so that no search enters it
LAST_LABEL = 2**30  # labels start again past this, well before they overflow


class Network(NamedTuple):
    """Flat arrays over a picture with a row of padding above and below, and some on the right."""

    excess: NDArray[np.int16]
    flow: NDArray[np.int16]  # (2, pixels): to the pixel on the right, and to the one below
    label: NDArray[np.int32]  # rises with the depth in a search; earlier searches left lower labels
    next_label: NDArray[np.int32]  # one element
    queue: NDArray[np.uint32]  # the seeds of a search, then what it found
    holding: NDArray[np.uint8]  # for each block, and BLOCK more: it had excess when the cut began
    stirred: NDArray[np.uint8]  # likewise: the next round starts from it and its four neighbours
    used: NDArray[np.bool_]  # for each block: its pixels may have drawn flow
    row: int
    smooth: int


@unrolled(BLOCK)
def _has_excess(excess: Memory, at: Lanes) -> Lanes:
    here = excess.at(at).load()
    return (here > 0) & (here < WALL)


@unrolled(BLOCK)
def _are_due(holding: Memory, stirred: Memory, first: Lanes, across: Lanes) -> Lanes:
    """Blocks, from `first` on, in which the next round looks for seeds. A row has `across` blocks."""
    near = [stirred.at(block).load() for block in (first, first - 1, first + 1, first - across, first + across)]
    return (holding.at(first).load() & reduce(or_, near)) > 0


@unrolled(BLOCK)
def _can_send(excess: Memory, flow: Memory, at: Lanes, row: Lanes, smooth: Lanes) -> Lanes:
    """Pixels with excess, and room toward a neighbour that has none."""
    here = excess.at(at).load()
    ways = [
        (excess.at(at + 1).load() <= 0) & (flow.at(0, at).load() < smooth),
        (excess.at(at - 1).load() <= 0) & (flow.at(0, at - 1).load() > -smooth),
        (excess.at(at + row).load() <= 0) & (flow.at(1, at).load() < smooth),
        (excess.at(at - row).load() <= 0) & (flow.at(1, at - row).load() > -smooth),
    ]
    return (here > 0) & (here < WALL) & (ways[0] | ways[1] | ways[2] | ways[3])


@unrolled(BLOCK)
def _mark_excess(excess: Memory, at: Lanes, mask: Memory) -> None:
    mask.at(at).store(excess.at(at).load() > 0)


@inner
def _edge(net: Network, pixel: int, way: int) -> tuple[int, int, int, int]:
    """Return the neighbour in direction `way` (0 to 3), and the axis, index and sign of the edge that leads there."""
    axis, sign = way >> 1, 1 - 2 * (way & 1)
    neighbour = uint32(pixel + sign * (net.row if axis else 1))  # unsigned, so that indexing tests for no wrap
    return neighbour, axis, (pixel if sign > 0 else neighbour), sign


@inner
def _stir(net: Network, value: bool) -> None:
    for block in range(len(net.stirred)):
        net.stirred[block] = value


@inner
def _seeds(net: Network) -> int:
    """Queue the pixels that can send, in the blocks that are due, and return their number."""
    seeds, across = 0, net.row // BLOCK
    for first in range(across, len(net.used) - across, BLOCK):
        due = _are_due(net.holding, net.stirred, first, across)
        while due:
            at = (first + np.int64(trailing_zeros(due))) * BLOCK
            due &= due - np.uint64(1)
            bits = _can_send(net.excess, net.flow, at, net.row, net.smooth)
            while bits:
                net.queue[seeds] = at + np.int64(trailing_zeros(bits))
                seeds += 1
                bits &= bits - np.uint64(1)
    return seeds


@inner
def _search(net: Network, seeds: int) -> tuple[int, bool]:
    """Label what the seeds can reach. Returns the length of the queue, and whether it holds a deficit."""
    if net.next_label[0] > LAST_LABEL:
        for pixel in range(len(net.label)):
            net.label[pixel] = 0
        net.next_label[0] = 1
    first = net.next_label[0]
    for k in range(seeds):
        net.label[net.queue[k]] = first
    head, length, found, depth = 0, seeds, False, first
    while head < length:
        pixel = net.queue[head]
        head += 1
        depth = net.label[pixel]
        if net.excess[pixel] < 0:
            found = True
            continue
        for way in range(4):
            neighbour, axis, edge, sign = _edge(net, pixel, way)
            # This avoids a branch, which the processor could not predict.
            old = net.label[neighbour]
            new = (old < first) & (net.excess[neighbour] <= 0) & (sign * net.flow[axis, edge] < net.smooth)
            net.label[neighbour] = depth + 1 if new else old
            net.queue[length] = neighbour
            length += new
    net.next_label[0] = depth + 1
    return length, found


@inner
def _pull(net: Network, seeds: int, length: int) -> None:
    """Go back through the search, and fill each deficit from the neighbours that are one step nearer to a seed."""
    for k in range(length - 1, seeds - 1, -1):
        pixel = net.queue[k]
        need, nearer = -np.int64(net.excess[pixel]), net.label[pixel] - 1
        if need <= 0:
            continue
        for way in range(4):
            neighbour, axis, edge, sign = _edge(net, pixel, way)
            amount = min(need, net.smooth + sign * net.flow[axis, edge])
            amount *= net.label[neighbour] == nearer
            net.flow[axis, edge] -= sign * amount
            net.excess[neighbour] -= amount
            need -= amount
        net.excess[pixel] = -need
        net.used[pixel // BLOCK] = net.stirred[pixel // BLOCK] = True


@kernel
def solve(net: Network, mask: NDArray[np.uint8]) -> None:
    """Send all the flow that can be sent, going on from the flow there is, and mark the smallest minimiser."""
    for at in range(net.row, len(net.excess) - net.row, BLOCK):
        net.holding[at // BLOCK] = _has_excess(net.excess, at) != 0
    is_everywhere = True
    _stir(net, True)
    while True:
        seeds = _seeds(net)
        length, found = _search(net, seeds)
        if is_everywhere and not found:
            break
        is_everywhere = not found
        _stir(net, is_everywhere)
        if found:
            _pull(net, seeds, length)
    for at in range(0, len(mask), BLOCK):
        _mark_excess(net.excess, at, mask)
    for k in range(seeds, length):
        mask[net.queue[k]] = 1


@unrolled(BLOCK)
def _clear(flow: Memory, at: Lanes, row: Lanes) -> None:
    """Set the flow to zero on all the edges of a block's pixels."""
    for axis, start in ((0, at), (0, at - 1), (1, at), (1, at - row)):
        flow.at(axis, start).store(at.like(0))


@kernel
def drain(net: Network) -> None:
    """Take all flow out of the network."""
    for block in range(len(net.used)):
        if net.used[block]:
            net.used[block] = False
            _clear(net.flow, block * BLOCK, net.row)
