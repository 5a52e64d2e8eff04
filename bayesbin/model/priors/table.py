"""Each parameter's marginal prior, and what it is on, for people to read."""

from dataclasses import dataclass

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin.design.matrix import INTERCEPT
from bayesbin.model.priors.arm_risk import ArmRisk
from bayesbin.model.priors.combinations import Combinations
from bayesbin.model.priors.default import WIDE
from bayesbin.priors.beta import LinkedBeta
from bayesbin.priors.distributions import Flat, Normal, Prior, is_made_of, parts_of
from bayesbin.priors.hierarchical import HierarchicalPrior

JOINT = "the slope, jointly with others"
SHRUNKEN = "the contrasts of"
LOG_ODDS_RATIO = "the log odds ratio of its two risks"
IMPLIED = "implied"  # the source of a coefficient's prior, when a risk's has taken its place


@dataclass(frozen=True)
class Entry:
    prior: Prior | HierarchicalPrior
    source: str
    on: str


@numerical_work()
def prior_table(combinations: Combinations) -> dict[str, Entry]:
    """By parameter, and last any arm's risk, and any average effect that is no one coefficient."""
    spec, names = combinations.spec, combinations.data.design.names
    weights = _weights(combinations, np.eye(len(names)))
    relative = weights / np.linalg.norm(weights, axis=1, keepdims=True)
    is_joint = (np.abs(relative @ relative.T) > 1e-9).sum(axis=1) > 1
    is_joint |= (np.abs(relative[:, combinations.own_places]) > 1e-9).any(axis=1)
    shrunken = [place for block in combinations.blocks for place in block]
    is_learnt = (np.abs(relative[:, shrunken]) > 1e-9).any(axis=1)
    on_log_odds = [effect.coefficient for effect in combinations.on_log_odds]
    hierarchical: dict[str, Entry] = {}
    for one in combinations.shrunken:
        sharing = [t.term for t in combinations.shrunken if t.shared_by == one.shared_by]
        more = f" and {len(sharing) - 1} more" * (len(sharing) > 1)
        entry = Entry(one.prior, "given", f"{SHRUNKEN} {sharing[0]}{more}")
        hierarchical |= dict.fromkeys(combinations.data.design.terms[one.term], entry)
    table, averages = {}, {}
    for place, name in enumerate(names):
        effect, source = spec.averaged.get(name), "given" if name in spec.given else "default"
        if isinstance(effect, ArmRisk):
            prior = _marginal(combinations, np.eye(len(names))[place], weights[place])
            on = "the linear predictor at the columns' means" if name == INTERCEPT else "the slope"
            table[name] = Entry(prior, IMPLIED, f"{on}, roughly, through {effect.contrast}")
            continue
        if name == INTERCEPT:
            on = "the linear predictor at the columns' means"
            table[name] = Entry(combinations.priors[place], source, on)
        elif name in hierarchical:
            table[name] = hierarchical[name]
        elif name in on_log_odds:
            sd = WIDE * spec.widening * (1 if len(on_log_odds) == 1 else 2**0.5)
            table[name] = Entry(Normal(0, sd), source, LOG_ODDS_RATIO)
        elif name in spec.given and (effect is None or effect.is_coefficient):
            table[name] = Entry(spec.given[name], source, "the slope")
        else:
            on = f"{JOINT}, under a learnt scale" if is_learnt[place] else JOINT
            on = on if is_joint[place] or is_learnt[place] else "the slope"
            table[name] = Entry(
                _marginal(combinations, np.eye(1, len(names), place)[0], weights[place]), source, on
            )
        if effect is not None and not effect.is_coefficient:
            on = f"the average effect on the {combinations.data.family.link.name} scale"
            averages[effect.contrast] = Entry(spec.given[name].affine(effect.step), source, on)
    for name, prior in combinations.scales.items():
        table[name] = Entry(prior, "given" if name in spec.given else "default", "values above 0")
    table |= {name: Entry(spec.risks[name], "given", arm.on) for name, arm in spec.arms.items()}
    return table | {f"average effect, {label}": entry for label, entry in averages.items()}


def marginal_prior(combinations: Combinations, row: Array) -> Prior:
    """Of one combination of the slopes."""
    return _marginal(combinations, row, _weights(combinations, row[None])[0])


def is_shrunken(combinations: Combinations, row: Array) -> bool:
    """Whether a hierarchical prior has a part in it, so that `marginal_prior` has only its SD."""
    places = [place for block in combinations.given_blocks for place in block]
    return bool(_weights(combinations, row[None])[0, places].any())


def _normal_risks(combinations: Combinations) -> list[Prior]:
    """The combinations' priors, with a normal of the same mean and SD for each on a risk."""

    def normal(prior: Prior) -> Normal:
        shares, means, sds = np.transpose([(w, *p.standard()[1:]) for w, p in parts_of(prior)])
        return Normal(shares @ means, np.sqrt(shares @ (sds**2 + (means - shares @ means) ** 2)))

    return [normal(p) if is_made_of(p, LinkedBeta) else p for p in combinations.priors]


def _weights(combinations: Combinations, rows: Array) -> Array:
    """For each of `rows`, how much each independent combination adds for one of its own scales."""
    spread = combinations.data.scaling.spread
    scales = [prior.standard()[2] for prior in _normal_risks(combinations)]
    weights = rows / spread @ combinations.joint.directions[: len(spread), : len(spread)].T * scales
    weights[np.abs(weights) < 1e-11 * np.abs(weights).max(axis=1, keepdims=True)] = 0
    return weights


def _marginal(combinations: Combinations, row: Array, weights: Array) -> Prior:
    """Exact for normal priors and their mixtures. Any other shape is kept, and only widened."""
    default, priors = combinations.default, _normal_risks(combinations)
    own = [j for j in combinations.own_places if weights[j]]
    if not own and not combinations.blocks and combinations.data.design.has_intercept:
        return Normal(0, combinations.spec.widening * np.linalg.norm(row @ default.root))
    if not all(priors[j].proper for j in own):
        return Flat()
    shaped = max(own or [int(np.abs(weights).argmax())], key=lambda j: abs(weights[j]))
    placed = np.array([prior.standard()[1:] for prior in priors])
    factors, others = weights / placed[:, 1], np.arange(len(priors)) != shaped
    moved = priors[shaped].affine(factors[shaped], factors[others] @ placed[others, 0])
    return moved.blurred(float(np.linalg.norm(weights[others])))
