"""Every `CUECARD_*` setting. docs/settings.md is generated from this class."""

import os
from pathlib import Path
from typing import Literal, Self
from zoneinfo import ZoneInfo

from platformdirs import user_cache_path, user_data_path
from pydantic import (
    AliasChoices,
    Field,
    HttpUrl,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from cuecard.errors import CuecardError, format_validation_error
from cuecard.ids import Id


def _get_default_thread_count() -> int:
    core_count = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    )
    # Past four, half the count skips hyperthreads and efficiency cores, which slow the rest.
    return min(core_count or 1, max(4, (core_count or 1) // 2), 8)


class Settings(BaseSettings):
    """The configuration of a process, from the environment, `.env` and the secrets directory."""

    model_config = SettingsConfigDict(
        env_prefix="CUECARD_",
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        validate_by_name=True,
        use_attribute_docstrings=True,
    )

    url: str = "http://127.0.0.1:8000"
    """Where `chat`, `talk` and `scenario` find the server."""
    token: SecretStr | None = None
    """The operator's token. `web` requires it when it is set; the command line sends it."""
    host: str = "127.0.0.1"
    """The address to listen on. Off loopback, `web` needs a token of 16 characters or more."""
    allowed_origins: str = ""
    """Other origins whose pages may connect, separated by commas."""
    max_sessions: int = Field(100, ge=1)
    """Sessions that one replica of a service accepts."""
    sessions_per_token: int = Field(20, ge=1, le=10_000)
    """Sessions that one client's or kiosk's token may have open. An operator's has no limit."""
    requests_per_second: float = Field(20, ge=0.1)
    """For each such token on each `web` replica, after a burst of five seconds' worth."""

    nats_url: SecretStr | None = None
    """`nats://` or `tls://`, with any credentials. Unset, `up` uses an in-process bus."""
    redis_url: SecretStr | None = None
    """`redis://` or `rediss://`, with any credentials. Unset, `up` uses SQLite."""
    ca_file: Path | None = None
    """Certificates to trust for NATS and Redis over TLS, in place of the system's."""
    data_dir: Path = Field(default_factory=lambda: user_data_path("cuecard"))
    """Holds the SQLite file. By default, the user's data directory."""
    models_dir: Path = Field(default_factory=lambda: user_cache_path("cuecard") / "models")
    """Holds models that are ready to load. By default, in the user's cache directory."""

    scenarios_dir: Path | None = None
    """A directory of `.yaml` or `.yml` scenarios, and perhaps an `agent.yaml`."""
    tools_file: Path | None = None
    """A YAML file of the MCP servers and HTTP endpoints that scenarios may use as tools."""
    time_zone: ZoneInfo | None = None
    """For the `clock` tool, such as `Europe/Zagreb`. By default, the machine's."""
    avatar: Path | None = None
    """A GLB or VRM file, in place of the built-in character. Anyone can download it."""
    worlds_dir: Path | None = None
    """A directory with a `NAME.world.yaml` for each robot. By default, the simulated `home`."""
    robot: Id = "home"
    """The robot of `cuecard robot`, and of an operator's session that names none."""
    default_scenario: str = "free-conversation"
    """The scenario of a client that names none."""
    visit_idle_seconds: float = Field(600, gt=0)
    """A visit ends, and its history is forgotten, after this long without a turn."""
    retention_days: float | None = Field(None, gt=0)
    """Results, progress and summaries are erased this long after their last use. Unset, never."""
    alert_webhook_url: SecretStr | None = None
    """Gets each distress alert as a JSON POST, repeated until it responds with 2xx."""
    prompt_tokens: int = Field(2048, ge=512)
    """Budget for a whole prompt. A scenario may take up to half."""
    history_tokens: int = Field(768, ge=0)
    """Budget for the history within a prompt. More remembers longer and answers later."""
    reply_tokens: int = Field(120, ge=1)
    """Cap on one reply."""

    backend: Literal["local", "openai"] = "local"
    """What answers: the cascade of a language model and a voice, or OpenAI Realtime."""
    openai_api_key: SecretStr | None = Field(
        None, validation_alias=AliasChoices("cuecard_openai_api_key", "openai_api_key")
    )
    """For the `openai` backend, and unused without it. `OPENAI_API_KEY` will do too."""
    openai_url: str | None = None
    """For a proxy, or a regional address. By default, `OPENAI_BASE_URL` or OpenAI's own."""
    realtime_model: str = "gpt-realtime-2.1"
    """The `openai` backend's speech-to-speech model."""
    realtime_voice: str = "marin"
    """Its voice."""
    realtime_speech_model: str = "gpt-4o-mini-tts"
    """Reads its authored lines. The default is retired, and selects `gpt-realtime-2.1-mini`."""
    failover: bool = False
    """Keep the cascade ready, to answer while the `openai` backend is failing."""

    stt_model: str = "openai/whisper-base"
    """Whisper, as a hub name or directory, or with `CUECARD_STT_URL` that server's name for it."""
    stt_url: str | None = None
    """A server with OpenAI's `/audio/transcriptions`, in place of faster-whisper."""
    stt_api_key: SecretStr | None = None
    """The key for `CUECARD_STT_URL`."""
    language: str = "en"
    """The language of scenarios that name none, as Whisper's code for it."""
    llm_model: str = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
    """A hub name, directory or GGUF file; with `CUECARD_LLM_URL`, that server's name for it."""
    llm_url: str | None = None
    """An OpenAI-compatible server, such as `http://localhost:11434/v1`, in place of ours."""
    llm_api_key: SecretStr | None = None
    """The key for `CUECARD_LLM_URL`, and the one that `cuecard models serve` requires."""
    llm_temperature: float = Field(0.6, ge=0, le=2)
    """0 makes the model answer the same prompt the same way."""
    llm_slots: int = Field(2, ge=1)
    """Replies that llama.cpp generates at once; 450 MB each for the built-in default model."""
    reasoning_url: str | None = None
    """A server for summaries and the `reason` tool. By default, the one that makes replies."""
    reasoning_model: str | None = None
    """That server's name for the model. By default, `CUECARD_LLM_MODEL` or `gpt-5.4-mini`."""
    reasoning_api_key: SecretStr | None = None
    """The key for `CUECARD_REASONING_URL`."""
    moderation_url: str | None = None
    """A server with OpenAI's `/moderations`, as a second check beside the safety screen."""
    moderation_api_key: SecretStr | None = None
    """The key for `CUECARD_MODERATION_URL`."""
    tts_voice: str = "en_US-ljspeech-medium"
    """A voice of `rhasspy/piper-voices`, an `.onnx` file, or one that `CUECARD_TTS_URL` has."""
    tts_url: str | None = None
    """A server with OpenAI's `/audio/speech`, in place of Piper."""
    tts_model: str | None = None
    """That server's name for its model."""
    tts_api_key: SecretStr | None = None
    """The key for `CUECARD_TTS_URL`."""
    embedding_model: str = "Xenova/all-MiniLM-L6-v2"
    """The sentence-embedding model of the safety screen, as a hub name or directory."""
    face_model: str = "opencv/face_recognition_sface"
    """A hub name, or a directory with the detector's and an embedder's files."""
    object_model: str | None = None
    """YOLO weights for scene cues, with the `yolo` extra: a file or `owner/repository/file.pt`."""
    absence_seconds: float = Field(5, ge=1)
    """Someone who is out of the camera's view for this long has left."""
    threads: int = Field(default_factory=_get_default_thread_count, ge=1)
    """Threads for each model. By default, from the number of cores, and at most 8."""
    endpointing_scale: float = Field(1, ge=0.5, le=3)
    """Multiplies the silence that ends a turn. More cuts fewer people off, and answers later."""
    drafts: bool = True
    """Prepare a reply during the speaker's pause, before the turn is known to be over."""

    drain_seconds: float = Field(20, ge=0)
    """How long `cuecard serve` lets conversations finish or move once it is told to stop."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """No level logs a token, audio or a transcript."""
    log_format: Literal["text", "json"] = "text"
    """`json` writes one object a line."""

    @property
    def needs_cascade(self) -> bool:
        return self.backend == "local" or self.failover

    @field_validator("backend", "language", "log_level", "log_format", mode="before")
    @classmethod
    def _fold_case(cls, value: object) -> object:
        return value.strip().lower() if isinstance(value, str) else value

    @field_validator("alert_webhook_url")
    @classmethod
    def _validate_webhook_url(cls, url: SecretStr | None) -> SecretStr | None:
        return url and SecretStr(str(HttpUrl(url.get_secret_value())))

    @model_validator(mode="after")
    def _validate_tts_server(self) -> Self:
        if self.tts_url and not self.tts_model:
            raise ValueError("CUECARD_TTS_URL needs CUECARD_TTS_MODEL, its name for the model")
        return self


def load_settings() -> Settings:
    try:
        return Settings(_secrets_dir=os.environ.get("CUECARD_SECRETS_DIR") or None)
    except ValidationError as error:
        raise CuecardError(f"Bad CUECARD_ setting. {format_validation_error(error)}") from None
