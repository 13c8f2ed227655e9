"""Import a FANN network, from its file or from fann2's object."""

import reprlib
import tempfile
from pathlib import Path
from typing import Any

from adamant_ml._errors import InputError
from adamant_ml._importers.fann_file import Network, parse_network
from adamant_ml._importers.fann_steps import network_steps
from adamant_ml._importers.precision import imported, network_probes, schema_of
from adamant_ml._importers.scaler import Scaler
from adamant_ml._importers.text import is_path, named, read_text
from adamant_ml._model import Model
from adamant_ml._model.parts import Array


def stored_scaling(network: Network, side: str, count: int) -> tuple[Array, Array, Array]:
    """The origin, factor and shift of scaled = ((value - mean) / deviation + 1) * factor + new_min."""
    fields = network.fields
    if "scale_included" not in fields or not fields.count("scale_included"):
        raise InputError("apply_scaling is set, but the network has no scaling parameters")
    mean, deviation, new_min, factor = (
        fields.numbers(f"scale_{name}_{side}", count) for name in ("mean", "deviation", "new_min", "factor")
    )
    if not (deviation.all() and factor.all()):
        raise InputError(f"cannot apply a scale_deviation_{side} or scale_factor_{side} of zero")
    return mean, factor / deviation, factor + new_min


def model_of(network: Network, apply_scaling: bool) -> Model:
    if network.outputs < 2:
        raise InputError(
            "cannot import a network with one output: a selector picks the highest of two or more"
        )
    schema = schema_of(network.inputs, range(network.outputs))
    scaler, descale = Scaler.identity(network.inputs), None
    if apply_scaling:
        scaler = scaler.then(*stored_scaling(network, "in", network.inputs))
        origin, factor, shift = stored_scaling(network, "out", network.outputs)
        descale = 1 / factor, origin - shift / factor
    steps = network_steps(network, scaler, descale)
    # Float32 would tie outputs that only nearly saturate, unless a clamp stands in for their function.
    near = network_probes(steps[0], network.inputs) if steps[-1].activation == "clamp" else None
    return imported(schema, scaler, steps, near)


def saved_text(net: Any) -> str:
    """FANN saves weights to 21 digits, and fann2 gives no other full account of a network."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "live.net"
        if not net.save(str(path)):
            raise InputError("it is empty, or FANN could not save it to a temporary file")
        return read_text(path)


def from_fann(net_or_path: Any, *, apply_scaling: bool = False) -> Model:
    if is_path(net_or_path):
        with named(net_or_path):
            return model_of(parse_network(read_text(net_or_path)), apply_scaling)
    if not hasattr(net_or_path, "save_to_fixed"):
        raise InputError(f"from_fann takes a path or a neural_net, not {reprlib.repr(net_or_path)}")
    with named("neural_net"):
        return model_of(parse_network(saved_text(net_or_path)), apply_scaling)
