"""What an exported program takes and returns."""

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind, TensorArgument

from tilewright.errors import InputError

STATE = (InputKind.PARAMETER, InputKind.BUFFER, InputKind.CONSTANT_TENSOR)


def state_of(program: ExportedProgram) -> dict[str, tuple[str, torch.Tensor]]:
    """By placeholder: each stored tensor with its name. Tied ones all have the first's name."""
    stored = {**program.state_dict, **program.constants}
    first: dict[object, str] = {}
    state = {}
    for spec in program.graph_signature.input_specs:
        if spec.kind in STATE:
            tensor = stored[spec.target]
            is_dense = tensor.layout == torch.strided
            place = (tensor.data_ptr(), tensor.stride()) if is_dense else spec.target
            name = first.setdefault((place, tensor.shape, tensor.dtype), spec.target)
            state[spec.arg.name] = name, tensor
    return state


def user_inputs(program: ExportedProgram) -> list[str]:
    """The tensors among them. Export has made the others constants."""
    specs = program.graph_signature.input_specs
    return [
        spec.arg.name
        for spec in specs
        if spec.kind == InputKind.USER_INPUT and isinstance(spec.arg, TensorArgument)
    ]


def check_is_pure(program: ExportedProgram) -> None:
    """For a program in functional form, whose writes are outputs."""
    for spec in program.graph_signature.output_specs:
        if spec.kind != OutputKind.USER_OUTPUT:
            hint = "call `eval()` before the export, and return new values instead of storing them"
            raise InputError.at("ir", f"the model changes `{spec.target}` when it runs\n{hint}")
