import asyncio
import importlib
import inspect
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from sqlsandbox_client import AsyncEpisode, Episode, RequestRefused, Sandbox
from sqlsandbox_client.episodes.workspace import Workspace
from sqlsandbox_client.rewards.trl import SqlEnvironment

GOLD = "SELECT COUNT(*) /* WITHHELD */ FROM sale"
TASK = {"db_id": "shop", "question": "How many sales?", "gold_sql": GOLD, "query": GOLD}
RIGHT = "<answer>SELECT COUNT(id) FROM sale</answer>"


@pytest.fixture
def sandboxes(client, monkeypatch):
    """The ids of those that episodes open. Each must be closed by the test's end."""
    ids, original = [], Workspace.open

    def recording(self):
        yield from original(self)
        ids.extend(filter(None, [self._sandbox]))

    monkeypatch.setattr(Workspace, "open", recording)
    yield ids
    for each in ids:
        with pytest.raises(RequestRefused, match="was deleted"):
            Sandbox(client, each).execute("SELECT 1")


def test_an_episode_keeps_its_state_and_grades_on_a_fresh_copy(sandboxes):
    episode = Episode(max_turns=6, max_rows=2)
    first = episode.reset(TASK)
    replies = ["<sql>DELETE FROM sale</sql>", "SELECT COUNT(*) FROM sale", "Hm.", "SELECT x FROM y"]
    steps = [episode.step(reply) for reply in (*replies, RIGHT)]
    assert ("How many sales?" in first, "TABLE item" in first) == (True, True)
    assert steps[1].observation.endswith("| 0 |\n[4 turns left.]")
    assert ("no SQL" in steps[2].observation, "no such table" in steps[3].observation) == (
        True,
        True,
    )
    assert [(step.reward, step.done) for step in steps] == [(0, False)] * 4 + [(1, True)]
    assert "WITHHELD" not in f"{first}{steps}"
    assert len(sandboxes) == 1
    with pytest.raises(RuntimeError, match="reset"):
        episode.step(RIGHT)


def test_the_first_observation_reads_a_benchmarks_record(sandboxes):
    script = ["CREATE TABLE t (n INT);", "INSERT INTO t VALUES (1);"]
    record = {"db_sql": script, "sol_sql": [GOLD], "issue_sql": ["SELEC"], "evidence": 7}
    with Episode() as episode:
        first = episode.reset({**record, "query": "Why does SELECT n FROM u fail?"})
        assert ("\n".join(script) in first, "Why does" in first) == (True, True)
        assert "WITHHELD" not in first + episode.reset({**record, "query": GOLD})


def test_observations_are_bounded_and_the_last_turn_is_graded(sandboxes):
    with Episode(max_turns=2, max_chars=100, weights={"runs": 0.5}) as episode:
        episode.reset(TASK)
        episode.reset(TASK)
        assert len(episode.step("SELECT * FROM digit a, digit b, digit c").observation) < 200
        assert episode.step("SELECT 77").reward == 0.5
        episode.reset(TASK)


@pytest.mark.filterwarnings("ignore:A task was not graded")
@pytest.mark.parametrize("fault", [{"db_id": "no"}, {"preprocess_sql": "BAD"}, {"gold_sql": "BAD"}])
def test_a_tasks_fault_earns_none(sandboxes, fault):
    episode = Episode()
    episode.reset({**TASK, **fault})
    assert not episode.step("SELECT 1").done
    assert episode.step(RIGHT).reward is None


def test_an_episode_goes_on_without_its_sandbox(client, sandboxes):
    with Episode() as episode:
        episode.reset({**TASK, "preprocess_sql": "DELETE FROM sale WHERE id = 1"})
        episode.step("DELETE FROM sale WHERE id = 2")
        Sandbox(client, sandboxes[0]).close()
        assert "| 1 |" in episode.step("SELECT COUNT(*) FROM sale").observation


@pytest.mark.slow
def test_more_episodes_may_write_than_sandboxes_may_hold_a_copy(sandboxes):
    with ExitStack() as stack:
        episodes = [stack.enter_context(Episode()) for _ in range(20)]
        for n, episode in enumerate(episodes):
            episode.reset(TASK)
            episode.step(f"UPDATE item SET stock = {n}")
        for n, episode in enumerate(episodes):
            assert f"| {n} |" in episode.step("SELECT MAX(stock) FROM item").observation


def test_async_episodes_run_at_once_and_close_when_cancelled(sandboxes):
    async def play(answer):
        episode = AsyncEpisode()
        await episode.reset(TASK)
        await episode.step("SELECT * FROM sale")
        return (await episode.step(f"<answer>SELECT {answer}</answer>")).reward

    async def main():
        cancelled = asyncio.create_task(play(3))
        await asyncio.sleep(0)
        cancelled.cancel()
        return await asyncio.gather(cancelled, *map(play, range(5)), return_exceptions=True)

    ending, *rewards = asyncio.run(main())
    assert (type(ending), rewards, len(sandboxes)) == (asyncio.CancelledError, [0, 0, 0, 1, 0], 6)


def test_an_episode_on_a_database_from_a_script(sandboxes):
    script = "CREATE TABLE t (n INT); INSERT INTO t VALUES (7)"
    episode = Episode(db_sql=script, gold_sql="SELECT n FROM t")
    assert "CREATE TABLE t" in episode.reset({})
    assert "| 7 |" in episode.step("SELECT * FROM t").observation
    assert episode.step("<answer>SELECT MAX(n) FROM t</answer>").reward == 1


def test_the_calls_that_trl_makes_of_an_environment(sandboxes):
    environment = SqlEnvironment(max_turns=2, db_id="shop")
    members = [name for name, _ in inspect.getmembers(SqlEnvironment, inspect.isfunction)]
    assert [n for n in members if n[0] != "_"] == ["get_reward", "reset", "run_sql", "submit_sql"]
    for answer, reward in (("SELECT 3", 1), (None, 0)):
        assert "TABLE sale" in environment.reset(prompt=[{"role": "user"}], gold_sql=GOLD)
        assert "| 3 |" in environment.run_sql(sql="SELECT COUNT(*) FROM sale")
        assert "No turn is left" in environment.run_sql(sql="SELECT 1")
        if answer:
            environment.submit_sql(sql=answer)
        assert environment.get_reward() == reward


class FakeAgentLoopBase:
    """A fake of verl's, which needs torch. A token is a character, and the model is a script."""

    def __init__(self, replies, room, **_):
        async def generate(request_id, prompt_ids, sampling_params):
            return SimpleNamespace(token_ids=list(replies.pop(0)), log_probs=None, extra_fields={})

        self.server_manager = SimpleNamespace(generate=generate)
        self.tokenizer = SimpleNamespace(decode=lambda ids, skip_special_tokens: "".join(ids))
        self.rollout_config = SimpleNamespace(response_length=room)

    async def ct_build_initial_tokens(self, messages):
        return list(messages[-1]["content"])

    async def ct_merge_assistant_token(self, tokens, new, mask, logprobs, assistant_logprobs):
        return SimpleNamespace(token_ids=tokens + new), mask + [1] * len(new), logprobs

    async def ct_merge_context_msg(self, before, after, tokens, mask, logprobs):
        new = list(after[len(before)]["content"])
        return SimpleNamespace(token_ids=tokens + new), mask + [0] * len(new), logprobs


@pytest.mark.parametrize(
    ("gold", "room", "score", "learnt"),
    [(GOLD, 999, 1, f"SELECT 3{RIGHT}"), (GOLD, 20, 1, "SELECT 3"), ("BAD", 999, 0, "")],
)
def test_verls_agent_loop_masks_what_must_not_be_learnt(
    sandboxes, monkeypatch, gold, room, score, learnt
):
    fake = SimpleNamespace(AgentLoopBase=FakeAgentLoopBase, AgentLoopOutput=SimpleNamespace)
    monkeypatch.setitem(sys.modules, "verl.experimental.agent_loop.agent_loop", fake)
    loop = importlib.import_module("sqlsandbox_client.rewards.verl_agent").SqlAgentLoop(
        replies=["SELECT 3", RIGHT], room=room, name="sql", episode={"db_id": "shop"}
    )
    row = {"raw_prompt": [{"role": "user", "content": "?"}], "reward_model": {"ground_truth": gold}}
    output = asyncio.run(loop.run({}, **row))
    kept = zip(output.response_ids, output.response_mask, strict=True)
    assert (output.reward_score, "".join(token for token, bit in kept if bit)) == (score, learnt)
    assert "TABLE sale" in "".join(output.prompt_ids)
