"""Choose the law by which the PSF depends on wavelength.

Stellar spectra span only a few independent colours, so the stars are stacked into that many
images, on which a trial costs next to nothing. The law with the greatest evidence wins. Stars say
little about curvature in wavelength, so a few numbers that capture it beat a free image of it.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from remblai._core.threads import spans
from remblai.apps.psf import _sampling
from remblai.apps.psf._bases import Field
from remblai.apps.psf._optics import Frame, Law, Optics, redness
from remblai.apps.psf._posterior import Belief, Exposure, infer, open_mind
from remblai.apps.psf._stamps import CHUNK, Stamps
from remblai.apps.psf._survey import State, Survey

_COLORS = 5
_SLOWER = (-0.2, 0.2, 0.6)  # Dilations from that of seeing towards that of diffraction.
_BLURS = (0.25, 0.4, 0.55, 0.7)
_USUAL_FADING = -1.5
"""A wavefront error changes the odd part of a PSF as 1 / λ, and the even part as 1 / λ²."""
_FADINGS = (-3, 2)


class Trial(NamedTuple):
    """A law, and the patterns at the field's centre that go with it."""

    law: Law
    belief: Belief


def best_law(survey: Survey, state: State, planes: np.ndarray) -> Trial:
    """Return the best law, given `planes` that fit the stars roughly."""
    stacks, frame = _stacked(survey, state, planes), survey.frame

    trials: dict[Law, Trial] = {}

    def trial(law: Law) -> Trial:
        if law not in trials:
            trials[law] = _with_best_fading(frame, stacks, _try(frame, stacks, law))
        return trials[law]

    def best_of(*laws: Law) -> Law:
        return min(laws, key=lambda law: trial(law).belief.surprise)

    drifts = bool(frame.drift.any())
    diffraction = Law(1.0, fading=_USUAL_FADING, order=1)
    law = best_of(*(diffraction._replace(dilation=power, drifts=drifts) for power in _SLOWER))
    law = best_of(diffraction, law)
    law = best_of(law, law._replace(drifts=drifts and not law.drifts))
    for blur in _BLURS * (law.dilation > 0.5):
        law = best_of(law, law._replace(dilation=1.0, blur=blur))
        if law.blur not in (0, blur):
            break
    for step in (0.2, 0.1) if law.dilation < 1 else ():
        nearby = (round(law.dilation + move, 1) for move in (0, -step, step))
        law = best_of(*(law._replace(dilation=power) for power in nearby))
    return _with_curvature_if_seen(frame, stacks, trial(law))


def _with_curvature_if_seen(frame: Frame, stacks: Exposure, straight: Trial) -> Trial:
    """Add a pattern of the second order, if the evidence asks for it."""
    # Such a pattern would run wild in the blind directions, so the straight model fills them.
    optics, (pixels, weights) = Optics(frame, Field(), straight.law), stacks.stamps
    psfs = np.tensordot(stacks.loads, optics.planes(straight.belief.patterns)[:, 0], 1)
    errors = _sampling.apply(stacks.detectors, psfs) - pixels
    filled = Stamps(pixels + stacks.unseen(errors * weights, slice(None)), weights)
    stacks = stacks._replace(stamps=filled, blind=None)
    straight = Trial(straight.law, infer(optics, stacks, straight.belief, 1, 20))
    curved = _try(frame, stacks, straight.law._replace(order=2))
    return min(straight, curved, key=lambda trial: trial.belief.surprise)


def _try(frame: Frame, stacks: Exposure, law: Law) -> Trial:
    optics = Optics(frame, Field(), law)
    belief = infer(optics, stacks, open_mind(optics), 3, 30)
    law = _levelled(frame, law, belief)
    return Trial(law, infer(Optics(frame, Field(), law), stacks, belief, 2, 60))


def _levelled(frame: Frame, law: Law, belief: Belief) -> Law:
    """Set gains that straighten the flux in the stamp, so that no pattern is spent on its bend."""
    optics = Optics(frame, Field(), law._replace(gains=1.0))
    fluxes = optics.planes(belief.patterns * (optics.modes.orders < 2)[:, None, None])
    fluxes, along = fluxes.sum(axis=(1, 2, 3)), redness(frame.nodes, law.fading)
    straight = np.polyval(np.polyfit(along, fluxes, 1), along)
    return law._replace(gains=np.clip(straight / fluxes, 0.8, 1.25))


def _with_best_fading(frame: Frame, stacks: Exposure, start: Trial) -> Trial:
    """Try other fadings under the same prior, and take the vertex of a parabola near the best."""

    @cache
    def faded(fading: float) -> Trial:
        law = _levelled(frame, start.law._replace(fading=fading), start.belief)
        return Trial(law, infer(Optics(frame, Field(), law), stacks, start.belief, 1, 40))

    def cost(fading: float) -> float:
        return faded(fading).belief.misfit + 4 * (fading - _USUAL_FADING) ** 2

    fading = start.law.fading
    for step in (-1, 1):
        while _FADINGS[0] < fading + step < _FADINGS[-1] and cost(fading + step) < cost(fading):
            fading += step
    below, here, above = (cost(fading + step) for step in (-1, 0, 1))
    vertex = (below - above) / max(2 * (below + above - 2 * here), 1e-9)
    law, belief = faded(fading + float(np.clip(vertex, -1, 1)))
    return Trial(law, infer(Optics(frame, Field(), law), stacks, belief, 2, 40))


def _stacked(survey: Survey, state: State, planes: np.ndarray) -> Exposure:
    """Return centred stacks of unit noise on the model's cells, one for each principal colour."""
    roots = np.sqrt(state.weights.mean(axis=(1, 2)))
    amounts, sizes, colors = np.linalg.svd(
        (roots * state.fluxes)[:, None] * survey.shares, full_matrices=False
    )
    loads = (sizes[:, None] * colors)[:_COLORS]
    # Only the residuals are carried over, so masks and the field do no harm.
    errors = np.zeros((len(loads), *survey.frame.shape))
    detectors = survey.exposure(state).detectors
    for stars in spans(len(roots), CHUNK):
        residuals = (survey.stamps.pixels[stars] - state.images[stars]) * (state.weights[stars] > 0)
        centred = _sampling.apply((detectors[0][stars].mT, detectors[1][stars].mT), residuals)
        errors += np.tensordot(amounts[stars, :_COLORS].T * roots[stars], centred, 1)
    # One detector that sees what the stars see together.
    rows, columns = (_power(seen, 0.5) for seen in survey.frame.seen)
    stacks = _sampling.apply((rows, columns), np.tensordot(loads, planes[:, 0], 1))
    stacks += _power(survey.frame.seen[0], -0.5) @ errors @ _power(survey.frame.seen[1], -0.5)
    brightness, block = state.fluxes**2, np.ones((survey.subpixels,) * 2)
    profile = np.kron(np.tensordot(brightness, state.weights, 1) / (brightness @ roots**2), block)
    # Errors in the stars' fluxes and offsets must not pass for curvature in wavelength.
    mimics = np.reshape([stacks[0], *np.gradient(stacks[0])], (3, -1))
    mimics = _power(mimics * profile.ravel() @ mimics.T, -0.5) @ mimics
    return Exposure(
        Stamps(stacks, np.broadcast_to(profile, stacks.shape)),
        loads,
        [np.broadcast_to(matrix, (len(loads), *matrix.shape)) for matrix in (rows, columns)],
        (np.arange(len(loads)) >= 2)[:, None, None] * mimics,
    )


def _power(matrix: np.ndarray, power: float) -> np.ndarray:
    """Raise a symmetric matrix to a power, leaving out the directions that it all but loses."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values > 1e-4 * values[-1]
    return vectors[:, kept] * values[kept] ** power @ vectors[:, kept].T
