"""``remblai learn``."""

from pathlib import Path
from typing import Annotated

from typer import Option

import remblai
from remblai._core.atomic import atomic_path
from remblai.cli import files, options, reports


def learn(
    inputs: options.Inputs,
    output: Annotated[Path, Option("--output", "-o", help="The model to write, a .npz.")],
    atoms: Annotated[int, Option(min=1, help="How many atoms to learn.")] = 2,
    blur: options.Blur = None,
    steps: Annotated[
        int | None, Option(min=1, help="Barycenter steps in the model. By default, enough.")
    ] = None,
    loss: Annotated[str, Option(help="How a reconstruction is scored.")] = "quadratic",
    max_iter: options.MaxIter = None,
    tol: options.Tol = None,
    restarts: Annotated[int, Option(min=1, help="Keep the best of this many fits.")] = 1,
    seed: Annotated[int, Option(min=0, help="Seeds the random choices.")] = 0,
    ndim: options.Ndim = None,
    ink: options.Ink = "auto",
    fill: options.Fill = None,
    as_json: options.Json = False,
) -> None:
    """Learn atoms whose barycenters reproduce the data.

    Writes the model and, beside it as a .png, a figure of the atoms, weights, reconstructions
    and residuals.
    """
    files.check_output(output, [".npz"], inputs)
    figure_path = output.with_suffix(".png")
    files.check_output(figure_path, [".png"], inputs)
    data = remblai.io.read_stack(inputs, ndim=ndim, ink=ink, fill=fill)
    files.check_several(data.names)
    reports.describe(data)

    model = remblai.learn.WassersteinDictionary(
        atoms,
        space=data.space,
        loss=loss,
        n_init=restarts,
        random_state=seed,
        **options.given(blur=blur, n_steps=steps, max_iter=max_iter, tol=tol),
    ).fit(data.masses)
    model.save(output)
    figure = remblai.plot.dictionary(
        model, data.masses, wavelengths=data.wavelengths, unit=data.wavelength_unit
    )
    with atomic_path(figure_path) as draft:
        figure.savefig(draft)

    ending = "" if model.convergence_.converged else " (the limit; --max-iter raises it)"
    reports.report(
        f"Learned {atoms} atom{'s' * (atoms != 1)} at blur {model.blur_:.3g}: "
        f"error {model.reconstruction_err_:.4g} "
        f"after {model.convergence_.iterations} iterations{ending}.\n"
        f"Wrote {output} and {figure_path}.",
        as_json,
        reconstruction_err=model.reconstruction_err_,
        blur=model.blur_,
        convergence=model.convergence_,
        weights=model.weights_,
        names=data.names,
        wavelengths=data.wavelengths,
        clipped=data.clipped,
        output=output,
        figure=figure_path,
    )
