"""Pretrained models from Hugging Face as ONNX and `.pt2` files, with inputs and their results."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

FOLDER = Path(os.environ.get("BENCHMARK_MODELS", Path.home() / ".cache/tilewright-benchmarks"))


@dataclass(frozen=True)
class Model:
    name: str
    title: str
    repository: str
    loader: str
    output: str
    # 0 for a model of images.
    tokens: int = 0

    def file(self, suffix):
        """Downloaded and exported at the first use."""
        if not (FOLDER / f"{self.name}.npz").exists():
            _export(self)
        return FOLDER / f"{self.name}{suffix}"

    def example(self):
        """The inputs by name, and PyTorch's result."""
        arrays = dict(np.load(self.file(".npz")))
        return arrays, arrays.pop("output")

    def module(self):
        import torch
        import transformers

        inner = getattr(transformers, self.loader).from_pretrained(self.repository)
        options = {"use_cache": False} if "Causal" in self.loader else {}

        class Text(torch.nn.Module):
            def forward(wrapper, input_ids, attention_mask):
                outputs = wrapper.model(input_ids, attention_mask=attention_mask, **options)
                return outputs[self.output]

        class Image(torch.nn.Module):
            def forward(wrapper, pixel_values):
                return wrapper.model(pixel_values)[self.output]

        module = Text() if self.tokens else Image()
        module.model = inner
        return module.eval()


MODELS = [
    Model(
        "minilm",
        "MiniLM-L6, 128 tokens",
        "sentence-transformers/all-MiniLM-L6-v2",
        "AutoModel",
        "last_hidden_state",
        128,
    ),
    Model(
        "resnet50", "ResNet-50", "microsoft/resnet-50", "AutoModelForImageClassification", "logits"
    ),
    Model(
        "distilgpt2",
        "distilgpt2, 64 tokens",
        "distilbert/distilgpt2",
        "AutoModelForCausalLM",
        "logits",
        64,
    ),
]


def _export(model):
    import torch

    torch.manual_seed(0)
    module, stem = model.module(), FOLDER / model.name
    inputs = {"pixel_values": torch.randn(1, 3, 224, 224)}
    if model.tokens:
        mask = (torch.arange(model.tokens) < model.tokens * 7 // 8).long()[None]
        inputs = {"input_ids": torch.randint(30_000, mask.shape), "attention_mask": mask}
    FOLDER.mkdir(parents=True, exist_ok=True)
    arguments = tuple(inputs.values())
    exported = torch.export.export(module, arguments)
    torch.export.save(exported, f"{stem}.pt2")
    torch.onnx.export(exported, arguments, f"{stem}.onnx", external_data=False, verbose=False)
    with torch.no_grad():
        arrays = {
            name: it.numpy() for name, it in (inputs | {"output": module(*arguments)}).items()
        }
    np.savez(f"{stem}.npz", **arrays)
