"""`timeline`."""

import shutil

import click

from hpcstack.api import timelines
from hpcstack.cli.charts import svg_chart, text_chart
from hpcstack.cli.output import data


@click.command()
@click.option("--svg", is_flag=True, help="Print it as an SVG picture.")
def timeline(svg: bool) -> None:
    """Show where the last install's time went.

    \b
    Example:
      hpcstack timeline
      hpcstack timeline --svg > timeline.svg
    """
    last = timelines.timeline()
    data(svg_chart(last) if svg else text_chart(last, shutil.get_terminal_size().columns))
