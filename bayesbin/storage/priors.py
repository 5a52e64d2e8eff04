"""A model's priors, defaults included, so that a later release's defaults change no saved fit."""

from dataclasses import asdict
from typing import Any

import numpy as np
import xarray as xr

from bayesbin._numerics.arrays import Array
from bayesbin.design.matrix import INTERCEPT
from bayesbin.effects.interventions import require_predictor
from bayesbin.errors import BayesbinError, choose, finite_number, listing, require_option
from bayesbin.model import ModelSpec
from bayesbin.model.priors.arm_risk import RISKS
from bayesbin.model.priors.average_effect import AverageEffect
from bayesbin.model.priors.choice import OnRisk, checked
from bayesbin.model.priors.combinations import PriorSpec
from bayesbin.model.priors.default import DefaultPrior
from bayesbin.model.priors.shrinkage import Subgroups
from bayesbin.model.priors.shrunken_terms import ShrunkenTerm
from bayesbin.priors import distributions as priors
from bayesbin.priors.distributions import is_made_of
from bayesbin.priors.hierarchical import HIERARCHICAL
from bayesbin.storage.archive import Archive, checked_array


def archive_priors(spec: ModelSpec) -> Archive:
    said, default, size = spec.priors, spec.default_prior, len(spec.design.names)
    if (said.power, said.widening) != (1, 1):
        raise BayesbinError("A fit under power-scaled priors cannot be saved. Save the original.")
    replaced, shrunken = [a.coefficient for a in said.arms.values()], spec.combinations.shrunken
    given = {name: prior for name, prior in said.given.items() if name not in replaced}
    effects = [effect for name, effect in said.averaged.items() if name not in replaced]
    plain = {n: p for n, p in spec.marginal_priors.items() if isinstance(p, priors.Prior)}
    record: dict[str, Any] = {
        "priors": {name: _to_json(prior) for name, prior in {**plain, **given}.items()},
        "given_priors": list(given),
        "stated_priors": dict(said.stated),
        "average_effects": [[e.coefficient, e.contrast, e.step] for e in effects],
        "default_intercept": default.intercept and _to_json(default.intercept),
        "default_scales": {name: _to_json(prior) for name, prior in default.scales.items()},
        "defaults_follow_estimand": default.follows_estimand,
        "prior_exposure": said.exposure,
    }
    arrays = {
        "root": default.root.T,
        "effect_rows": np.reshape([e.row for e in effects], (-1, size)),
        "effect_directions": np.reshape([e.direction for e in effects], (-1, size)),
    }
    if said.arms:
        record["risk_priors"] = [
            [name, arm.exposure, _to_json(said.risks[name])] for name, arm in said.arms.items()
        ]
    if shrunken:
        record["shrunken_terms"] = [
            [t.term, list(t.shared_by), type(t.prior).__name__, asdict(t.prior), t.width]
            for t in shrunken
        ]
        arrays["shrunken_rows"] = np.vstack([t.rows for t in shrunken])
        arrays["shrunken_directions"] = np.vstack([t.directions for t in shrunken])
    if said.learnt_for is not None:
        arrays |= {"wide_levels": said.learnt_for.levels, "wide_effects": said.learnt_for.effects}
    group = xr.Dataset({name: ((f"{name}_row", "coefficient"), x) for name, x in arrays.items()})
    return Archive(record, {"priors": group})


def priors_from(archive: Archive, spec: ModelSpec, order: Array) -> tuple[PriorSpec, DefaultPrior]:
    """`order` has the saved place of each of the model's coefficients."""
    record, design = archive.record["model"], spec.design
    saved = {name: _from_json(entry) for name, entry in record["priors"].items()}
    scales = list(spec.default_prior.scales)
    for name in record["given_priors"]:
        require_option("prior name", name, [*design.names, *scales])
    given = {name: checked(design, name, saved[name]) for name in record["given_priors"]}
    stated = {name: str(sentence) for name, sentence in record["stated_priors"].items()}
    if archive.format == 1:
        return PriorSpec(given, {}, stated), _independent_defaults(spec, saved, list(given))

    def rows(name: str) -> Array:
        group = archive.groups["priors"]
        return checked_array(group, name, group.sizes[f"{name}_row"], len(order))[:, order]

    parts = zip(
        record["average_effects"], rows("effect_rows"), rows("effect_directions"), strict=True
    )
    averaged = {
        name: AverageEffect(name, str(contrast), row, direction, float(step))
        for (name, contrast, step), row, direction in parts
    }
    for name, variable, entry in record.get("risk_priors", ()):
        require_option("risk", name, RISKS)
        if not is_made_of(prior := _from_json(entry), priors.Beta):
            raise BayesbinError(f"The saved prior on {name} is not a Beta. Fit again.")
        ((arm, on_row, _),) = OnRisk(name, prior, None, variable).resolve(spec, name)
        given[arm.coefficient], averaged[arm.coefficient] = on_row, arm
    exposure = record["prior_exposure"] and require_predictor(design, record["prior_exposure"])
    is_learnt = "wide_levels" in archive.groups["priors"]
    learnt_for = Subgroups(rows("wide_levels"), rows("wide_effects")) if is_learnt else None
    default = DefaultPrior(
        np.ascontiguousarray(rows("root").T),
        record["default_intercept"] and _from_json(record["default_intercept"]),
        {name: _from_json(record["default_scales"][name]) for name in scales},
        bool(record["defaults_follow_estimand"]),
    )
    shrunken: tuple[ShrunkenTerm, ...] = ()
    if "shrunken_rows" in archive.groups["priors"]:
        arrays = rows("shrunken_rows"), rows("shrunken_directions")
        shrunken = _shrunken_from(record["shrunken_terms"], spec, *arrays)
    return PriorSpec(given, averaged, stated, exposure, learnt_for, shrunken=shrunken), default


def _shrunken_from(
    entries: list[Any], spec: ModelSpec, rows: Array, directions: Array
) -> tuple[ShrunkenTerm, ...]:
    found, start = [], 0
    for term, shared_by, kind, arguments, width in entries:
        own = slice(start, start := start + len(choose("term", term, spec.design.terms)))
        prior = choose("prior", kind, HIERARCHICAL)(**arguments)
        width = finite_number("A saved scale", width, positive=True)
        found.append(ShrunkenTerm(term, tuple(shared_by), prior, width, rows[own], directions[own]))
    if start != len(rows):
        raise BayesbinError("The saved shrinkage priors do not match their terms. Fit again.")
    return tuple(found)


def _independent_defaults(
    spec: ModelSpec, saved: dict[str, priors.Prior], given: list[str]
) -> DefaultPrior:
    """Format 1 had one for each coefficient. Where it was replaced, it is worked out as then."""
    today, names = spec.default_prior, spec.design.names
    sds = 2.5 * spec.family.unit(spec.data.likelihood.observed) / spec.scaling.spread
    root = np.diag(
        [sd if n in given else saved[n].standard()[2] for n, sd in zip(names, sds, strict=True)]
    )
    kept = {name: prior for name, prior in saved.items() if name not in given}
    scales = {name: kept.get(name, prior) for name, prior in today.scales.items()}
    if not spec.design.has_intercept:
        return DefaultPrior(root, None, scales, follows_estimand=False)
    return DefaultPrior(root[:, 1:], kept.get(INTERCEPT, today.intercept), scales, False)


def _to_json(prior: priors.Prior) -> dict[str, Any]:
    name, parameters = type(prior).__name__, prior.parameters()
    if priors.PRIORS.get(name) is not type(prior):
        raise BayesbinError(
            f"The prior {prior} cannot be saved. Use one of {listing(priors.PRIORS)}."
        )
    if isinstance(prior, priors.Mixture):
        parameters["components"] = [_to_json(part) for part in prior.components]
    return {"distribution": name, **parameters}


def _from_json(entry: dict[str, Any]) -> priors.Prior:
    parameters = dict(entry)
    kind = choose("prior", parameters.pop("distribution"), priors.PRIORS)
    if kind is priors.Mixture:
        parameters["components"] = [_from_json(part) for part in entry["components"]]
    return kind(**parameters)
