"""The page's layout, as a Jinja template. Everything filled into it is escaped."""

TEMPLATE = """\
<!doctype html>
{% macro body(part) %}
{% set sheet = part.sheet %}
{% if sheet and sheet.facts %}
<dl>
{% for name, value in sheet.facts.items() %}
<dt>{{ name }}</dt><dd>{{ value }}</dd>
{% endfor %}
</dl>
{% endif %}
{% if sheet and not sheet.table.empty %}
{% set figures = sheet.table.dtypes | list | map("is_figure") | list %}
<div class="scroll" tabindex="0"><table>
<thead><tr>
{% for name in sheet.table.columns %}
<th scope="col"{% if figures[loop.index0] %} class="figure"{% endif %}>{{ name }}</th>
{% endfor %}
</tr></thead>
<tbody>
{% for row in (sheet.table | formatted).to_numpy() %}
<tr>
{%- for cell in row %}
<td{% if figures[loop.index0] %} class="figure"{% elif cell | string | length > 40 %} \
class="prose"{% endif %}>{{ cell }}</td>
{%- endfor %}
</tr>
{% endfor %}
</tbody></table></div>
{% endif %}
{% for note in (sheet.notes if sheet else []) %}
<p class="note">{{ note }}</p>
{% endfor %}
{% if part.remark %}
<p class="remark">{{ part.remark }}</p>
{% endif %}
{% if part.pictures %}
<div class="pictures">
{% for picture in part.pictures %}
<img{% if picture.is_wide %} class="wide"{% endif %} alt="{{ picture.description }}" \
src="{{ picture.source }}">
{% endfor %}
</div>
{% endif %}
{% endmacro %}
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" \
content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{{ formula }}: bayesbin report</title>
<style>
body { margin: 0 auto; padding: 1.5rem 1rem 4rem; max-width: 62rem; background: #fff;
  color: #1c1c1c; font: 1rem/1.5 system-ui, sans-serif; overflow-wrap: break-word; }
h1 { margin: 0; font-size: 1.6rem; line-height: 1.25; }
h2 { margin: 2.2rem 0 .6rem; border-bottom: 2px solid #0072b2; font-size: 1.25rem; }
h3 { margin: 1.3rem 0 .4rem; font-size: 1rem; }
a { color: #005a8d; }
nav { display: flex; flex-wrap: wrap; gap: .1rem 1rem; font-size: .9rem; }
dl { display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: .1rem 1rem; }
dt, .remark, header p { color: #555; }
dd { margin: 0; }
/* A shadow shows at the edge for as long as more columns lie beyond it. */
.scroll { overflow-x: auto; margin: .8rem 0; background:
  linear-gradient(to left, #fff 60%, #fff0) right / 3rem 100% no-repeat local,
  linear-gradient(to left, #0006, #0000) right / 1rem 100% no-repeat scroll; }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .7rem; text-align: left; vertical-align: top; white-space: nowrap; }
th { border-bottom: 1px solid #555; }
tbody tr:nth-child(even) { background: #0030600d; }
.figure { text-align: right; }
.prose { min-width: 18rem; white-space: normal; }
.remark, .note { font-size: .9rem; }
.note { border-left: 3px solid #e69f00; padding-left: .7rem; }
.pictures { display: grid; gap: 1rem; margin: 1rem 0;
  grid-template-columns: repeat(auto-fill, minmax(min(18rem, 100%), 1fr)); }
img { max-width: 100%; }
.wide { grid-column: 1 / -1; }
details { border-top: 1px solid #ddd; padding: .35rem 0; }
summary { cursor: pointer; }
#warnings { margin: 1.3rem 0; padding: .2rem 1rem; border: 2px solid #b36b00; background: #fff6e5; }
#warnings.failed { border-color: #a80000; background: #fdecec; }
#warnings h2 { margin: .6rem 0 0; border: 0; }
#warnings ul { padding-left: 1.2rem; }
@media (max-width: 34rem) {
  dl { display: block; }
  dd { margin-bottom: .35rem; }
  th, td { padding: .25rem .3rem; }
  td:not(.figure) { white-space: normal; }
  table { font-size: .8rem; }
}
@media print {
  nav { display: none; }
  td { white-space: normal; }
  img, tr { break-inside: avoid; }
  details::details-content { content-visibility: visible; }
}
</style>
</head>
<body>
<header>
<h1>{{ formula }}</h1>
<p>{{ title }}</p>
<nav>
{% for name in ["Methods and results"] + sections | list %}
<a href="#{{ name | lower | replace(" ", "-") }}">{{ name }}</a>
{% endfor %}
</nav>
</header>
<main>
{% if warnings %}
<section id="warnings" role="alert"{% if failed %} class="failed"{% endif %}>
<h2>{{ "Sampling failed: do not report these figures" if failed else "Read this first" }}</h2>
<ul>
{% for warning in warnings %}
<li>{{ warning }}</li>
{% endfor %}
</ul>
</section>
{% endif %}
<section id="methods-and-results">
<h2>Methods and results</h2>
<p>{{ paragraph }}</p>
</section>
{% for name, parts in sections.items() %}
<section id="{{ name | lower | replace(" ", "-") }}">
<h2>{{ name }}</h2>
{% for part in parts %}
{% if part.is_folded %}
<details><summary>{{ part.sheet.title }}</summary>
{{ body(part) }}</details>
{% else %}
{% if part.sheet and part.sheet.title %}
<h3>{{ part.sheet.title }}</h3>
{% endif %}
{{ body(part) }}
{% endif %}
{% endfor %}
</section>
{% endfor %}
</main>
</body>
</html>
"""
