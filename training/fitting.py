"""Training the network on crops of the examples."""

import time
from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tensorbg_core.methods.lookahead.constants import GROUP
from training.examples import Examples
from training.network import Scorer, scored_blocks
from training.scenes import BACKGROUND, FOREGROUND, UNKNOWN

CROP, BATCH = 96, 12
WEIGHT_DECAY = 0.02
DICE_CELLS = 100  # added to both sides of a crop's overlap, so that a few wrong cells in an empty crop cost little
HOPELESS_ENTROPY = 0.12  # past this, a crop's loss grows ever more slowly: its background was probably fitted wrongly
REPORT_STEPS = 1000


class Crops:
    """Draws batches. Each crop is centred near an object, or near something else that differs from the background."""

    def __init__(self, clips: Sequence[Examples], chances: Sequence[float], seed: int) -> None:
        self._clips, self._random = clips, np.random.default_rng(seed)
        self._chances = np.array(chances) / sum(chances)

    def batch(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return planes, labels and changed groups."""
        chosen = self._random.choice(len(self._clips), BATCH, p=self._chances)
        crops = [self._crop(self._clips[n]) for n in chosen]
        planes, labels, changed = (torch.from_numpy(np.stack(part)) for part in zip(*crops, strict=True))
        return planes, labels, changed

    def _crop(self, clip: Examples) -> tuple[np.ndarray, ...]:
        random, side = self._random, CROP // GROUP
        wanted = FOREGROUND if random.random() < 0.5 else BACKGROUND
        places = np.flatnonzero(clip.changed & (clip.labels[:, ::GROUP, ::GROUP] == wanted))
        place = random.choice(places) if len(places) else random.integers(clip.changed.size)
        frame, *centre = np.unravel_index(place, clip.changed.shape)
        top, left = (centre - random.integers(side // 6, side - side // 6, 2)).clip(
            0, np.subtract(clip.changed.shape[1:], side)
        )
        cells = np.s_[frame, GROUP * top : GROUP * top + CROP, GROUP * left : GROUP * left + CROP]
        parts = clip.planes[cells], clip.labels[cells], clip.changed[frame, top : top + side, left : left + side]
        if random.random() < 0.5:
            parts = tuple(cv2.flip(part.view(np.uint8), 1).view(part.dtype) for part in parts)
        return tuple(part[::-1] for part in parts) if random.random() < 0.15 else parts


class Muon(torch.optim.Optimizer):
    """Momentum whose step is made orthogonal (Jordan et al. 2024). The one in PyTorch takes only matrices."""

    def __init__(self, kernels: Sequence[Tensor], rate: float) -> None:
        super().__init__(kernels, {"lr": rate})

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        for kernel in group["params"]:
            momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel)).lerp_(kernel.grad, 0.08)
            step = kernel.grad.lerp(momentum, 0.92).flatten(1)
            step /= step.norm() + 1e-9
            for _ in range(5):  # the Newton-Schulz iteration, with that paper's coefficients
                gram = step @ step.T
                step = torch.addmm(step, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), step, beta=3.4445)
            kernel.mul_(1 - group["lr"] * WEIGHT_DECAY).sub_(step.view(kernel.shape), alpha=group["lr"])


def loss_of(odds: Tensor, labels: Tensor, scored: Tensor, small_bonus: float) -> Tensor:
    """Add the cross-entropy and one less the soft F of each crop, over the labelled cells that the product scores.

    A cell of a very small object counts up to `small_bonus` times more than others.
    """
    counted = functional.interpolate(scored, size=labels.shape[1:])[:, 0] * (labels != UNKNOWN)
    truth = (labels == FOREGROUND) * counted
    density = functional.interpolate(
        functional.avg_pool2d(functional.avg_pool2d(truth[:, None], 4), 3, 1, 1), scale_factor=4
    )
    counted = counted * (1 + small_bonus * truth * (1 - density[:, 0]) ** 10)
    entropy = functional.binary_cross_entropy_with_logits(odds, truth, counted, reduction="none").mean((1, 2))
    found = odds.sigmoid() * counted
    overlap = (2 * (found * truth).sum((1, 2)) + DICE_CELLS) / ((found + truth * counted).sum((1, 2)) + DICE_CELLS)
    return (0.5 * torch.log1p(entropy / HOPELESS_ENTROPY) + 1 - overlap).mean()


def fit(scorer: Scorer, crops: Crops, steps: int, rate: float, small_bonus: float = 0) -> None:
    """Train in place. The learning rate rises quickly to `rate`, and then falls to 0."""
    torch.set_flush_denormal(True)
    scorer.to(memory_format=torch.channels_last).train()
    kernels = [layer.weight for layer in scorer.layers]
    others = [weights for weights in scorer.parameters() if not any(weights is kernel for kernel in kernels)]
    optimisers = Muon(kernels, rate), torch.optim.AdamW(others, rate / 3, (0.9, 0.98), weight_decay=0, fused=True)
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min((step + 1) / 50, 1 - step / steps))
        for optimiser in optimisers
    ]
    has_bfloat16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))  # it saves a third of the time
    losses, start = [], time.process_time()
    for step in range(1, steps + 1):
        planes, labels, changed = crops.batch()
        scored = scored_blocks(changed)
        with torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16):
            odds = scorer(planes, scored)
        loss = loss_of(odds.float(), labels, scored, small_bonus)
        scorer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(scorer.parameters(), 1, foreach=True)
        for stepper in *optimisers, *schedules:
            stepper.step()
        losses.append(loss.item())
        if step % REPORT_STEPS == 0 or step == steps:
            recent = np.mean(losses[-REPORT_STEPS:])
            print(f"step {step} of {steps}: loss {recent:.4f} after {time.process_time() - start:.0f} s", flush=True)
