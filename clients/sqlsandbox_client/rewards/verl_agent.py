"""For verl's multi-turn rollouts: an agent loop that plays an episode. It needs verl."""

from typing import Any
from uuid import uuid4

from verl.experimental.agent_loop.agent_loop import AgentLoopBase, AgentLoopOutput

from sqlsandbox_client.episodes import AsyncEpisode, Step
from sqlsandbox_client.extraction import extract_sql
from sqlsandbox_client.rewards.tasks import row_of
from sqlsandbox_client.rewards.verl import scores_of
from sqlsandbox_client.shapes import Json

__all__ = ["SqlAgentLoop"]


class SqlAgentLoop(AgentLoopBase):  # type: ignore[misc]
    """Rows are as for `compute_score`, and `episode` has the arguments of `AsyncEpisode`.

    With `brief`, the schema and the rules follow the dataset's prompt. Observations, and all of a
    rollout whose task is at fault, are masked out of the loss.
    """

    def __init__(
        self, *arguments: Any, episode: Json | None = None, brief: bool = True, **keywords: Any
    ) -> None:
        super().__init__(*arguments, **keywords)
        self._options = dict(episode or {})
        self._brief = brief

    async def run(self, sampling_params: Json, **row: Any) -> Any:
        task = row_of(row.get("extra_info"), row["reward_model"]["ground_truth"])
        messages = list(row["raw_prompt"])
        room = self.rollout_config.response_length
        async with AsyncEpisode(**self._options) as episode:
            briefing = await episode.reset(task)
            if self._brief:
                last = messages[-1]
                messages[-1] = {**last, "content": f"{last['content']}\n\n{briefing}"}
            step, tokens, mask, logprobs, extra = await self._play(
                episode, messages, sampling_params, room
            )
        prompt_length = len(tokens) - len(mask)
        scores = scores_of(step.parts, self._options.get("weights"))
        return AgentLoopOutput(
            prompt_ids=tokens[:prompt_length],
            response_ids=tokens[prompt_length:][:room],
            response_mask=[bit * int(scores["graded"]) for bit in mask[:room]],
            response_logprobs=logprobs[:room] if logprobs else None,
            reward_score=scores["score"],
            num_turns=2 * step.turn,
            metrics={},
            extra_fields={**extra, "reward_extra_info": scores},
        )

    async def _play(
        self, episode: AsyncEpisode, messages: list[Json], sampling_params: Json, room: int
    ) -> tuple[Step, list[int], list[int], list[float] | None, Json]:
        request_id = uuid4().hex
        tokens = await self.ct_build_initial_tokens(messages)
        mask: list[int] = []
        logprobs: list[float] | None = None
        extra: Json = {}
        while True:
            output = await self.server_manager.generate(
                request_id=request_id, prompt_ids=tokens, sampling_params=sampling_params
            )
            # The trainer reads from these which versions of the weights wrote the rollout.
            oldest = {name: extra[name] for name in ("min_global_steps",) if name in extra}
            extra = {**output.extra_fields, **oldest}
            merged, mask, logprobs = await self.ct_merge_assistant_token(
                tokens,
                output.token_ids,
                mask,
                logprobs or ([] if output.log_probs else None),
                assistant_logprobs=output.log_probs or None,
            )
            tokens = merged.token_ids
            reply = self.tokenizer.decode(output.token_ids, skip_special_tokens=True)
            step = await episode.step(reply)
            if step.done:
                return step, tokens, mask, logprobs, extra
            said = [*messages, {"role": "assistant", "content": reply}]
            messages = [*said, {"role": "user", "content": step.observation}]
            longer = await self.ct_merge_context_msg(said, messages, tokens, mask, logprobs)
            if len(longer[1]) >= room:  # No token is left for another reply.
                return await episode.submit(extract_sql(reply)), tokens, mask, logprobs, extra
            merged, mask, logprobs = longer
            tokens = merged.token_ids
