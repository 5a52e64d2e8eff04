"""Write formulas as MathML, which browsers display with no script and no network."""

from docutils import nodes
from latex2mathml.converter import convert


def mathml(node, display):
    # latex2mathml takes \sim for a letter, which would get no space around it.
    return convert(node.astext(), display=display).replace("<mi>&#x0007E;</mi>", "<mo>&sim;</mo>")


def inline(writer, node):
    writer.body.append(mathml(node, "inline"))
    raise nodes.SkipNode


def block(writer, node):
    writer.body.append(f'<div class="formula">{mathml(node, "block")}</div>')
    raise nodes.SkipNode


def setup(app):
    app.add_html_math_renderer("mathml", (inline, None), (block, None))
    return {"parallel_read_safe": True}
