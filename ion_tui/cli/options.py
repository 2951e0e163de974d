"""Options that several commands share."""

import click

DEFAULT_TOKENIZER = "tokenizer.json"

tokenizer_option = click.option(
    "-t",
    "--tokenizer",
    "tokenizer_path",
    metavar="FILE",
    default=DEFAULT_TOKENIZER,
    show_default=True,
    help="The tokenizer to use.",
)

cluster_option = click.option(
    "--cluster",
    metavar="ADDRESS",
    help="Run on a Dask cluster: its scheduler's address, or `local` to start one on this machine. "
    "Needs the `cluster` extra.",
)

device_option = click.option(
    "--device",
    metavar="NAME",
    help="Where the models run, such as cpu or cuda:1.  [default: the GPU if there is one]",
)

force_option = click.option(
    "--force", is_flag=True, help="Replace output files even if they are not ion's, or were edited since."
)
