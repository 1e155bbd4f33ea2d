"""gigactf demo"""

import os
import time

import click

from gigactf.cli import printing


@click.command()
@click.option("-o", "--output", default="gigactf-demo", show_default=True, metavar="OUT", help="The folder to write.")
@click.option("--side", type=int, default=16384, show_default=True, metavar="PX", help="The slide's width and height.")
def demo(output: str, side: int) -> None:
    """Draw a synthetic slide, train on a few regions, and label it."""
    started = time.perf_counter()
    click.echo(f"Drawing a synthetic stained slide of {side:,} x {side:,} px. No real tissue is in it.")
    import gigactf
    from gigactf.demo.slide import draw_slide
    from gigactf.demo.tissue import TISSUES

    slide = draw_slide(output, side)
    click.echo(f"Training on the few regions in {os.path.relpath(slide.annotations)}. A first run also compiles.\n")
    model = gigactf.train(slide.image, slide.annotations)
    model.save(os.path.join(output, "synthetic-slide.model"))
    printing.model(model)

    click.echo("\nLabelling the whole slide.")
    (outcome,) = model.label_all(slide.image, output)
    if outcome.summary is None:
        raise click.ClickException(str(outcome.error))
    names = {position + 1: tissue.name for position, tissue in enumerate(TISSUES)}
    found, summary = model.evaluate(slide.image, slide.truth, classes=names), outcome.summary
    click.echo(f"Accuracy:   {found['accuracy']:.1f}% against the slide's true labels (mean IoU {found['miou']:.1f})")
    click.echo(f"Efficiency: {summary['efficiency']:.0f}x fewer nodes than leaves, at T={summary['depth']}")
    click.echo(f"Decoded:    {summary['pixels_decoded'] / side**2:.0%} as many pixels as the slide has")
    click.echo(f"Time:       {summary['seconds']:.1f} s to label, {time.perf_counter() - started:.0f} s in all")
    click.echo(f"Report:     {os.path.abspath(os.path.join(output, 'report.html'))}")
    click.echo(f"To zoom in: gigactf view {output}")
    image, marks = os.path.relpath(slide.image), os.path.relpath(slide.annotations)
    click.echo(f"To draw:    gigactf annotate {image} -o {os.path.join(output, 'project')} --labels {marks}")
