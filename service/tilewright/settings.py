"""What the operator sets, as TILEWRIGHT_* environment variables."""

import functools
import os
import tempfile
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, SecretStr, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

PREFIX = "TILEWRIGHT_"
KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30


def variable(field: str) -> str:
    """The environment variable that sets a field of `Limits` or `Settings`."""
    return PREFIX + field.upper()


class Limits(BaseSettings):
    """What one request may use. These hold no secret, so the child of a job sees them too."""

    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    max_body_bytes: PositiveInt = 16 * MIB
    max_file_bytes: PositiveInt = 4 * GIB
    max_storage_bytes: PositiveInt = 16 * GIB
    max_strategy_bytes: PositiveInt = 1 * MIB
    max_strategy_nodes: PositiveInt = 100_000
    max_nesting: PositiveInt = 64
    max_ops: PositiveInt = 200_000
    max_unrolled_instructions: PositiveInt = 16_384
    max_vector_elements: PositiveInt = 16_384
    max_buffer_bytes: PositiveInt = 1 * GIB
    max_output_bytes: PositiveInt = 1 * MIB
    max_result_bytes: PositiveInt = 128 * MIB
    max_call_depth: PositiveInt = 1_000
    max_emulated_operations: PositiveInt = 20_000_000_000
    max_memory_bytes: PositiveInt = 4 * GIB
    timeout_s: PositiveFloat = 300
    max_budget_s: PositiveFloat = 600
    max_queue: PositiveInt = 64

    def describe(self, field: str) -> str:
        """For the end of a refusal: `the limit of 64 (TILEWRIGHT_MAX_NESTING)`."""
        return f"the limit of {getattr(self, field):.12g} ({variable(field)})"


@functools.cache
def limits() -> Limits:
    return Limits()


def passed_limit(field: str, amount: float) -> str | None:
    """The limit's description, if the amount is past it."""
    return limits().describe(field) if amount > getattr(limits(), field) else None


def _users_cache_folder() -> Path:
    try:
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tilewright")
    except RuntimeError:  # A container's user may have no home. Then nothing is kept.
        return Path(os.devnull)


class CacheSettings(BaseSettings):
    """Where compiled kernels are kept. A Python caller reads these too."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    cache_dir: Path = Field(default_factory=_users_cache_folder)
    max_cache_bytes: NonNegativeInt = 2 * GIB


class Settings(CacheSettings):
    """How a server or a worker runs."""

    data_dir: Path = Field(default_factory=lambda: Path.home() / ".local/share/tilewright")
    lock_dir: Path = Field(default_factory=lambda: Path(tempfile.gettempdir(), "tilewright-lock"))
    database_url: SecretStr | None = None
    api_keys: Annotated[list[SecretStr], NoDecode] = []
    allow_anonymous: bool = False
    allowed_hosts: Annotated[list[str], NoDecode] = []
    embedded_worker: bool = True
    concurrency: PositiveInt = 2
    max_attempts: PositiveInt = 3
    worker_timeout_s: PositiveFloat = 15
    retention_s: PositiveFloat = 7 * 24 * 3600
    blob_url: str | None = None
    blob_retention_s: PositiveFloat = 7 * 24 * 3600
    drain_s: PositiveInt = 25
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"

    @field_validator("api_keys", "allowed_hosts", mode="before")
    @classmethod
    def _split_at_commas(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        return [item.strip() for item in value.split(",") if item.strip()]
