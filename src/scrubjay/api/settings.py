"""Settings: config.toml in the home, overridden by SCRUBJAY_* variables."""

import tomllib
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict

from scrubjay.domain import limits
from scrubjay.domain.encoding import decode
from scrubjay.domain.errors import Invalid
from scrubjay.domain.messages import explain
from scrubjay.domain.profiles import Profile
from scrubjay.domain.view import Sensitivity, model_view
from scrubjay.domain.zones import zone_named
from scrubjay.index import embedders
from scrubjay.index.embedding import Embedding
from scrubjay.learn.model import ConfiguredModel

CONFIG_FILE = "config.toml"

_CommaList = Annotated[
    list[str],
    NoDecode,
    BeforeValidator(lambda value: [item.strip() for item in value.split(",")] if isinstance(value, str) else value),
]

# A profile only changes defaults.
_PROFILES: dict[str, dict[str, Any]] = {
    "server": {"log_format": "json", "rate_limit": 200, "max_request_bytes": 16 * limits.MIB},
    "lite": {"embeddings": "off", "idle_seconds": 120, "max_request_bytes": 4 * limits.MIB},
}


def _stripped(value: object) -> object:
    return value.strip() if isinstance(value, str) else value


def _known_zone(name: str) -> str:
    try:
        zone_named(name)
    except Invalid as error:
        raise ValueError(error.message.rstrip(".")) from None
    return name


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SCRUBJAY_", env_ignore_empty=True, extra="forbid")

    profile: Annotated[Literal["desktop", "server", "lite"], BeforeValidator(lambda name: str(name).lower())] = (
        "desktop"
    )
    host: str = "127.0.0.1"
    port: int = Field(default=8766, ge=0, le=65535)
    allowed_hosts: _CommaList = []
    tls_cert: Path | None = None
    tls_key: Path | None = None
    behind_proxy: bool = False
    grpc_port: int | None = Field(default=None, ge=0, le=65535)
    grpc_max_response_bytes: int = Field(default=16 * limits.MIB, ge=1024, le=2**30)
    web_password: SecretStr | None = Field(default=None, min_length=8)
    rate_limit: float = Field(default=0, ge=0)
    max_request_bytes: int = Field(default=limits.REQUEST_BYTES, ge=1024, le=limits.REQUEST_BYTES)
    log_format: Literal["text", "json"] = "text"
    database_url: SecretStr | None = None
    owner_token: Annotated[SecretStr, Field(min_length=24), BeforeValidator(_stripped)] | None = None
    embeddings: Annotated[Literal["auto", "required", "off"], BeforeValidator(lambda mode: str(mode).lower())] = "auto"
    embedding_model: str | None = None
    embedding_endpoint: str | None = Field(default=None, pattern="^https?://")
    embedding_api_key: SecretStr | None = None
    embedding_batch_size: int = Field(default=32, ge=1, le=2048)
    model: str | None = Field(default=None, pattern=r"^[\w/-]+:.")
    model_url: str | None = Field(default=None, pattern="^https?://")
    model_key: SecretStr | None = None
    model_timeout: float = Field(default=120, gt=0)
    model_sensitivity: Sensitivity = "low"
    daily_tokens: int = Field(default=500_000, ge=0)
    learn_skills: bool = True
    hook_tokens: int = Field(default=600, ge=1, le=100_000)
    profiles: dict[str, Profile] = {}
    skill_folders: _CommaList = []
    timezone: Annotated[str, AfterValidator(_known_zone)] | None = None
    redact: bool = True
    idle_seconds: float = Field(default=600, gt=0)

    @property
    def surfaces(self) -> list[str]:
        """MCP over HTTP would take a third of what the lite profile may use. Over stdio it is another process."""
        return ["http", "web", *["mcp"] * (self.profile != "lite"), *["grpc"] * (self.grpc_port is not None)]

    @classmethod
    def settings_customise_sources(
        cls, settings_cls: type[BaseSettings], init_settings: PydanticBaseSettingsSource, *_: Any, **__: Any
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return (init_settings,)


def load_settings(home: Path, overrides: dict[str, Any]) -> Settings:
    file = home / CONFIG_FILE
    try:
        saved = tomllib.loads(decode(str(file), file.read_bytes())) if file.exists() else {}
        saved = {key.lower(): value for key, value in saved.items()}
        given = saved | EnvSettingsSource(Settings)() | overrides
        settings = Settings(**_PROFILES.get(str(given.get("profile")).lower(), {}) | given)
    except tomllib.TOMLDecodeError as error:
        raise Invalid("invalid_config", f"{file} is not valid TOML: {error}.") from None
    except ValidationError as error:
        raise Invalid("invalid_config", f"Check {file} and the SCRUBJAY_* variables. {explain(error)}.") from None
    if settings.profile == "lite" and (
        settings.embeddings != "off" or settings.model or settings.grpc_port is not None
    ):
        raise Invalid("invalid_config", "The lite profile has no room for embeddings, a configured model or gRPC.")
    if bool(settings.tls_cert) != bool(settings.tls_key):
        raise Invalid("invalid_config", "TLS needs both tls_cert and tls_key.")
    return settings


def start_embedding(settings: Settings, function: embedders.EmbedFunction | None) -> Embedding:
    model, batch_size, required = (
        settings.embedding_model,
        settings.embedding_batch_size,
        settings.embeddings == "required",
    )
    if function:
        return Embedding("callable", None, lambda _: embedders.from_function(function, batch_size), required)
    if settings.embeddings == "off":
        return Embedding("off", None, None, required)
    if url := settings.embedding_endpoint:
        key, name = settings.embedding_api_key, model or embedders.DEFAULT_ENDPOINT_MODEL
        secret = key.get_secret_value() if key else None
        view = model_view(settings.model_sensitivity)
        return Embedding(
            "endpoint", name, lambda _: embedders.from_endpoint(url, secret, name, batch_size), required, view
        )
    name = model or embedders.DEFAULT_MODEL
    return Embedding("onnx", name, partial(embedders.from_onnx, name), required)


def configured_model(settings: Settings) -> ConfiguredModel | None:
    key = settings.model_key.get_secret_value() if settings.model_key else None
    return ConfiguredModel(settings.model, settings.model_url, key, settings.model_timeout) if settings.model else None
