"""Pretrained models from Hugging Face as ONNX and `.pt2` files, with inputs and their results."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

FOLDER = Path(os.environ.get("BENCHMARK_MODELS", Path.home() / ".cache/tilewright-benchmarks"))


@dataclass(frozen=True)
class Entry:
    name: str
    title: str
    repository: str

    suffixes = (".onnx", ".pt2")

    @property
    def params(self):
        """Values for the sizes that its files leave open."""
        return {}

    def file(self, suffix):
        """Downloaded and exported at the first use."""
        if not (FOLDER / f"{self.name}.npz").exists():
            FOLDER.mkdir(parents=True, exist_ok=True)
            np.savez(FOLDER / f"{self.name}.npz", **self.write_files(FOLDER / self.name))
        return FOLDER / f"{self.name}{suffix}"

    def example(self):
        """The inputs by name, and the first result as its own framework computes it."""
        arrays = dict(np.load(self.file(".npz")))
        return arrays, arrays.pop("output")


@dataclass(frozen=True)
class Model(Entry):
    """A model of `transformers`, on text or on an image."""

    loader: str
    output: str
    # 0 for a model of images.
    tokens: int = 0

    def pretrained(self):
        import torch
        import transformers

        loader = getattr(transformers, self.loader)
        return loader.from_pretrained(self.repository, dtype=torch.float32)

    def module(self):
        import torch

        options = {"use_cache": False} if "Causal" in self.loader else {}

        class Text(torch.nn.Module):
            def forward(wrapper, input_ids, attention_mask):
                outputs = wrapper.model(input_ids, attention_mask=attention_mask, **options)
                return outputs[self.output]

        class Image(torch.nn.Module):
            def forward(wrapper, pixel_values):
                return wrapper.model(pixel_values)[self.output]

        module = Text() if self.tokens else Image()
        module.model = self.pretrained()
        return module.eval()

    def inputs(self, module):
        import torch

        if not self.tokens:
            return {"pixel_values": torch.randn(1, 3, 224, 224)}
        mask = (torch.arange(self.tokens) < self.tokens * 7 // 8).long()[None]
        return {"input_ids": torch.randint(30_000, mask.shape), "attention_mask": mask}

    def write_files(self, stem):
        import torch

        torch.manual_seed(0)
        module = self.module()
        inputs = self.inputs(module)
        arguments = tuple(inputs.values())
        exported = torch.export.export(module, arguments)
        torch.export.save(exported, f"{stem}.pt2")
        torch.onnx.export(exported, arguments, f"{stem}.onnx", external_data=False, verbose=False)
        with torch.no_grad():
            results = module(*arguments)
        first = results[0] if isinstance(results, tuple) else results
        return {name: it.numpy() for name, it in (inputs | {"output": first}).items()}


class SpeechEncoder(Model):
    def module(self):
        import torch

        class Speech(torch.nn.Module):
            def forward(wrapper, input_features):
                return wrapper.model(input_features)[self.output]

        module = Speech()
        module.model = self.pretrained().encoder
        return module.eval()

    def inputs(self, module):
        import torch

        config = module.model.config
        frames = 2 * config.max_source_positions
        return {"input_features": torch.randn(1, config.num_mel_bins, frames)}


class DecodingStep(Model):
    """One token, after `tokens` earlier ones. It also returns the longer cache."""

    def module(self):
        import torch
        from transformers import DynamicCache

        class Step(torch.nn.Module):
            def forward(wrapper, input_ids, keys, values):
                cache = DynamicCache(zip(keys.unbind(), values.unbind(), strict=True))
                logits = wrapper.model(input_ids, past_key_values=cache)[self.output]
                layers = cache.layers
                longer = [it.keys for it in layers], [it.values for it in layers]
                return logits, *map(torch.stack, longer)

        module = Step()
        module.model = self.pretrained()
        return module.eval()

    def inputs(self, module):
        import torch

        ids = torch.randint(30_000, (1, self.tokens + 1))
        with torch.no_grad():
            layers = module.model(ids[:, :-1], use_cache=True).past_key_values.layers
        return {
            "input_ids": ids[:, -1:].clone(),
            "keys": torch.stack([it.keys for it in layers]),
            "values": torch.stack([it.values for it in layers]),
        }


@dataclass(frozen=True)
class PublishedEncoder(Entry):
    """An ONNX file of a text encoder, as its publisher made it."""

    path: str
    tokens: int

    suffixes = (".onnx",)

    @property
    def params(self):
        return {"batch_size": 1, "sequence_length": self.tokens}

    def write_files(self, stem):
        import onnxruntime
        from huggingface_hub import hf_hub_download

        shutil.copyfile(hf_hub_download(self.repository, self.path), f"{stem}.onnx")
        mask = (np.arange(self.tokens) < self.tokens * 7 // 8).astype(np.int64)[None]
        inputs = {
            "input_ids": np.random.default_rng(0).integers(30_000, size=mask.shape),
            "attention_mask": mask,
            "token_type_ids": np.zeros_like(mask),
        }
        return inputs | {
            "output": onnxruntime.InferenceSession(f"{stem}.onnx").run(None, inputs)[0]
        }


MINILM, XENOVA = "sentence-transformers/all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2"
CLASSIFIER, DECODER = "AutoModelForImageClassification", "AutoModelForCausalLM"
# Their compilation is timed too.
MODELS = [
    Model("minilm", "MiniLM-L6, 128 tokens", MINILM, "AutoModel", "last_hidden_state", 128),
    Model("resnet50", "ResNet-50", "microsoft/resnet-50", CLASSIFIER, "logits"),
    Model("distilgpt2", "distilgpt2, 64 tokens", "distilbert/distilgpt2", DECODER, "logits", 64),
]
FURTHER_MODELS = [
    PublishedEncoder("xenova", "Xenova's MiniLM-L6, 128 tokens", XENOVA, "onnx/model.onnx", 128),
    PublishedEncoder(
        "xenova_quantized", "The same, quantized", XENOVA, "onnx/model_quantized.onnx", 128
    ),
    Model("vit", "ViT-B/16", "google/vit-base-patch16-224", CLASSIFIER, "logits"),
    SpeechEncoder(
        "whisper", "Whisper tiny's encoder", "openai/whisper-tiny", "AutoModel", "last_hidden_state"
    ),
    DecodingStep(
        "smollm2",
        "SmolLM2-135M, a step after 63 tokens",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        DECODER,
        "logits",
        63,
    ),
]
