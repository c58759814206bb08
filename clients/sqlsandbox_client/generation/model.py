"""An OpenAI-compatible endpoint. A call that the log already holds is never made again."""

import os
import re
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sqlsandbox_client.errors import UsageError
from sqlsandbox_client.generation.events import EventLog
from sqlsandbox_client.shapes import Json
from sqlsandbox_client.terminal import pip_command

_TOO_LONG = re.compile(r"context.(length|window|size)|too (long|many tokens)|maximum.*tokens", re.I)
_OF_THE_CONTEXT = re.compile(r"context.(length|window|size)", re.I)
_NO_SUCH_MODEL = re.compile(r"not a valid model|model.{0,80}(not found|not exist)", re.I)
_RETRIES = 8
# How a refusal names each option, and what to do about it.
_OPTIONS = {
    "temperature": ("temperature", "leave out --temperature"),
    "max_completion_tokens": (r"max_\w*tokens", "change or leave out --max-tokens"),
    "tools": (r"\btools\b|tool.(choice|use)\b", "use a --method other than agent"),
}


class TaskFailed(Exception):
    """This task has no answer yet. A later start tries it again."""


class OptionRefused(UsageError):
    """The endpoint does not take an option that every task would send."""


@dataclass(frozen=True)
class Reply:
    text: str
    tool_calls: list[Json]
    cut_off: bool


class Model:
    def __init__(
        self, name: str, base_url: str | None, max_tokens: int | None, log: EventLog
    ) -> None:
        try:
            import openai
        except ImportError:
            raise UsageError(f"This command needs: {pip_command('openai')}") from None
        base_url, key = (
            base_url or os.environ.get("OPENAI_BASE_URL"),
            os.environ.get("OPENAI_API_KEY"),
        )
        if not (key or base_url):
            raise UsageError(
                "Set OPENAI_API_KEY, or pass --base-url for a server that needs no key."
            )
        self.name = name
        self.stopping = threading.Event()
        self._max_tokens = max_tokens
        self._log = log
        # It waits as long as a rate limit's Retry-After asks.
        self._client = openai.OpenAI(api_key=key or "none", base_url=base_url, max_retries=_RETRIES)

    def ask(self, task: str, step: str, messages: Sequence[Json], **options: Any) -> Reply:
        """`step` names the call within its task. A cut-off reply gets twice the room, once."""
        reply = self._call(task, step, messages, self._max_tokens, options)
        if reply.cut_off and self._max_tokens:
            with suppress(OptionRefused):  # Twice the room may be more than the model has.
                return self._call(task, f"{step}, longer", messages, 2 * self._max_tokens, options)
        return reply

    def _call(
        self, task: str, step: str, messages: Any, max_tokens: int | None, options: Json
    ) -> Reply:
        event = self._log.find("call", task, step)
        if event is None:
            if self.stopping.is_set():
                raise TaskFailed("the run was stopped")
            asked = {**options, "max_completion_tokens": max_tokens}
            given = {name: value for name, value in asked.items() if value is not None}
            started = time.monotonic()
            response = self._send(messages, given)
            message, usage = response.choices[0].message, response.usage
            event = self._log.add(
                "call",
                task,
                step,
                latency_s=round(time.monotonic() - started, 3),
                prompt_tokens=usage and usage.prompt_tokens,
                completion_tokens=usage and usage.completion_tokens,
                finish_reason=response.choices[0].finish_reason,
                text=message.content or "",
                tool_calls=[
                    call.model_dump(exclude_none=True) for call in message.tool_calls or ()
                ],
            )
        return Reply(event["text"], event["tool_calls"], event["finish_reason"] == "length")

    def _send(self, messages: Any, options: Json) -> Any:
        import openai

        place = self._client.base_url
        try:
            response = self._client.chat.completions.create(
                model=self.name, messages=messages, **options
            )
        except (openai.AuthenticationError, openai.PermissionDeniedError):
            raise UsageError(f"{place} refused the key; set OPENAI_API_KEY.") from None
        except openai.NotFoundError as error:
            raise UsageError(
                f"{place} does not know the model {self.name}: {error.message}"
            ) from None
        except openai.APIConnectionError as error:
            raise UsageError(f"No answer from {place} ({error}); check --base-url.") from None
        except openai.APIStatusError as error:
            raise self._meaning(error, options) from None
        if not getattr(response, "choices", None):
            raise TaskFailed("the endpoint's answer holds no reply")
        return response

    def _meaning(self, error: Any, options: Json) -> Exception:
        """A `UsageError` for a refusal that every task would meet, which ends the run."""
        place, status = self._client.base_url, error.status_code
        said = str(error.body.get("message", "")) if isinstance(error.body, dict) else ""
        said = f"{said or error.response.text:.300}"
        if status == 402 or error.code == "insufficient_quota":
            return UsageError(f"{place} has no credit left for this key: {said}")
        if status in (400, 422) and not _OF_THE_CONTEXT.search(error.message):
            for name, (sign, advice) in _OPTIONS.items():
                if name in options and re.search(sign, f"{error.param} {said}", re.I):
                    return OptionRefused(f"{self.name} refused `{name}`; {advice}. It said: {said}")
        if status in (400, 413) and _TOO_LONG.search(error.message):
            return TaskFailed(
                "the prompt is too long for the model's context; show less of the schema, with"
                " --tables from `sqlsandbox-client retrieve` or with --sample-rows 0"
            )
        if _NO_SUCH_MODEL.search(error.message):
            return UsageError(f"{place} does not know the model {self.name}.")
        if error.code in ("unsupported_parameter", "unsupported_value", "unknown_parameter"):
            return UsageError(f"{self.name} refused the request: {said}")
        return TaskFailed(f"the endpoint failed: {said}")
