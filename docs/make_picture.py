"""Redraw the README's picture: `python docs/make_picture.py`."""

from pathlib import Path

import bayesbin as bb

if __name__ == "__main__":
    model = bb.log_binomial("outcome ~ rx + risk", bb.load_data("indo_rct"), exposure="rx")
    effects = model.fit(random_seed=1).effects()
    print(effects)
    effects.plot()[0].figure.savefig(Path(__file__).parent / "effects.png", dpi=90)
