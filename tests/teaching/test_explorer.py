import re
import sys

import numpy as np
import pytest

import bayesbin as bb
from bayesbin.teaching import explorer
from bayesbin.teaching.lesson import Lesson

TRIAL = bb.load_data("indo_rct")


class Driver:
    """Works a widget's controls by their labels, and reads the figures over its picture."""

    def __init__(self, monkeypatch, model=None):
        heading = explorer.heading

        def recorded(*arguments):
            self.title = heading(*arguments)
            return self.title

        monkeypatch.setattr(explorer, "heading", recorded)
        panel, self.picture, self.caption = bb.explore(model).children
        self.controls = {c.description: c for column in panel.children for c in column.children}

    def set(self, **values):
        for name, value in values.items():
            self.controls[name.replace("_", " ")].value = value

    @property
    def figures(self):
        found = re.search(r"(\S+) \(95% interval (\S+) to (\S+)\)", self.title)
        return np.array(found.groups(), float)


def assert_shows(driver, effects, measure):
    row = effects.summary().set_index("measure").loc[measure]
    want, got = row[["estimate", "ci_lower", "ci_upper"]].to_numpy(float), driver.figures
    want, got = (want, got) if measure == "RD" else np.log([want, got])
    np.testing.assert_allclose(got, want, atol=0.06 * (want[2] - want[1]))


def test_it_opens_on_the_courses_example_and_every_control_redraws(monkeypatch):
    driver = Driver(monkeypatch)
    course = bb.simulation.course_example(1, sizes=100).fits[100]["informative"]
    assert_shows(driver, course.effects(values=(0, 1)), "OR")
    pictures = {driver.picture.value}
    changes = {"Sample_size": 10, "Prior_mean": -1, "Prior_SD": 2, "Link": "log", "Measure": "RD"}
    for name, value in changes.items():
        driver.set(**{name: value})
        pictures.add(driver.picture.value)
    driver.controls["New data"].click()
    assert len({*pictures, driver.picture.value}) == 7
    assert bytes(driver.picture.value).startswith(b"\x89PNG")


def test_the_data_win_as_they_grow(monkeypatch):
    driver = Driver(monkeypatch)
    driver.set(Prior_mean=-1, Sample_size=10)
    assert np.log(driver.figures[0]) == pytest.approx(-1, abs=0.2)
    driver.set(Sample_size=1000)
    assert driver.figures[1] > 1


@pytest.mark.parametrize("link", ["logit", "log", "identity"])
def test_a_data_set_without_events_is_drawn(monkeypatch, link):
    driver = Driver(monkeypatch)
    driver.set(Sample_size=10, Link=link)
    for _ in range(20):
        if " 0 of 10 " not in driver.caption.value:
            driver.controls["New data"].click()
    for measure in ("RD", "RR"):
        driver.set(Measure=measure)
        assert " 0 of 10 " in driver.caption.value and measure in driver.title


def test_on_a_users_model_it_shows_what_a_fit_under_that_prior_gives(monkeypatch):
    options = {"exposure": "rx", "priors": {"rx": bb.Normal(-0.2, 0.3)}}
    model = bb.logistic("outcome ~ rx + risk", TRIAL, **options)
    driver = Driver(monkeypatch, model)
    assert list(driver.controls) == ["Prior mean", "Prior SD", "Link", "Measure"]
    assert_shows(driver, model.fit(random_seed=2).effects(), "RR")
    for link, mean, sd in [("logit", 1.0, 0.1), ("logit", 0.9, 0.1), ("identity", 0.02, 0.03)]:
        driver.set(Link=link, Measure="RD", Prior_mean=mean, Prior_SD=sd)
        priors = {"rx": bb.Normal(mean, sd)}
        want = bb.Model(model.formula, TRIAL, link=link, exposure="rx", priors=priors)
        assert_shows(driver, want.fit(random_seed=2).effects(), "RD")


def test_a_small_move_needs_no_fit(monkeypatch):
    lesson = Lesson(bb.logistic("outcome ~ rx", TRIAL), ("rx", (0, 1), None), 1)
    before = lesson.updating(bb.Normal(0, 0.3), "OR")
    monkeypatch.delattr(bb.Model, "fit")
    assert lesson.updating(bb.Normal(0.1, 0.3), "OR").draws.mean() > before.draws.mean()


def test_a_link_that_is_refused_gives_its_reason_in_place_of_the_picture(monkeypatch):
    data = TRIAL.rename(columns={"rx": "<b>"})
    driver = Driver(monkeypatch, bb.logistic("outcome ~ `<b>` + offset(risk)", data))
    assert "&lt;b&gt;" in driver.caption.value
    driver.set(Link="identity")
    assert "offset is not supported" in driver.caption.value
    assert driver.picture.layout.visibility == "hidden"
    driver.set(Link="logit")
    assert driver.picture.layout.visibility == "visible"


def test_it_says_what_it_needs(monkeypatch):
    with pytest.raises(bb.BayesbinError, match="takes a model"):
        bb.explore(TRIAL)
    with pytest.raises(bb.BayesbinError, match="Name the exposure"):
        bb.explore(bb.logistic("outcome ~ rx + age", TRIAL))
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    with pytest.raises(bb.BayesbinError, match="pip install ipywidgets"):
        bb.explore()
