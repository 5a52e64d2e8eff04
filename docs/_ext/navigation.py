"""Join the repository's folders into one site."""

from pathlib import Path

# Kept out of examples/README.md, which is also read as plain Markdown.
TUTORIALS = "\n```{toctree}\n:hidden:\n:glob:\n\n[0-9]*\n```\n"
FRONT_DOOR = """<!doctype html>
<meta charset="utf-8">
<meta http-equiv="refresh" content="0; url={page}">
<title>bayesbin</title>
<a href="{page}">The bayesbin manual</a>
"""


def list_tutorials(app, name, source):
    if name == "examples/README":
        source[0] += TUTORIALS


def write_front_door(app, error):
    if error is None:
        page = f"{app.config.root_doc}.html"
        Path(app.outdir, "index.html").write_text(FRONT_DOOR.format(page=page), "utf-8")


def setup(app):
    app.connect("source-read", list_tutorials)
    app.connect("build-finished", write_front_door)
    return {"parallel_read_safe": True}
