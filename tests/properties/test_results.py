"""No finished result is lost to a second session, a clock step, a failed write or a restart."""

import time
from collections import Counter
from contextlib import AsyncExitStack, suppress
from random import Random

import pytest

from cuecard.bus.rpc import send_request
from cuecard.errors import UnavailableError
from cuecard.ids import generate_id
from cuecard.messages.cues import CommitTurn, RecordReply, RequestCue, Trigger
from cuecard.messages.sessions import BeginVisit, CloseSession, DescribeSession, OpenSession
from cuecard.messages.speech_events import Utterance
from cuecard.messages.users import ListResults
from cuecard.runtime.context import open_runtime
from cuecard.settings import Settings
from cuecard_prompt import service
from cuecard_prompt.conversation import visit_manager

STEP_COUNT = 120
QUIZ = """
name: quiz
instructions: Be plain.
ending: Done.
stages:
  - {name: sums, ask: "Say one.", expect: number, answer: 1, count: 3, on_silence: end}
"""


class PromptDriver:
    """Sends the requests of `web` and `gateway` to a real `prompt` service on SQLite."""

    def __init__(self, settings):
        self._settings = settings
        self._stack = AsyncExitStack()
        self.writes_until_failure = None

    async def restart(self):
        await self._stack.aclose()
        runtime = await self._stack.enter_async_context(open_runtime(self._settings))
        self._bus, put = runtime.bus, runtime.store.put

        async def put_or_fail(*arguments, **options):
            if self.writes_until_failure is not None:
                self.writes_until_failure -= 1
                if self.writes_until_failure < 0:
                    raise UnavailableError("the process crashed before this write")
            return await put(*arguments, **options)

        runtime.store.put = put_or_fail
        await self._stack.enter_async_context(service.serve(runtime))

    async def aclose(self):
        await self._stack.aclose()

    async def request(self, request):
        return await send_request(self._bus, request, timeout=60)

    async def open_session(self):
        session = generate_id("s")
        request = OpenSession(session=session, scenario="quiz", user="ana", opened_position=None)
        await self.request(request)
        await self.run_turn(session)
        return session

    async def run_turn(self, session, text=None, *, silence=False, crash_after_writes=None):
        utterance = None if text is None else Utterance(text=text)
        trigger = Trigger(
            turn=generate_id("t"), utterance=utterance, silence=silence, at=time.time()
        )
        cue = await self.request(RequestCue(session=session, trigger=trigger))
        ids = {"session": session, "epoch": 1, "reply": generate_id("r")}
        commit = CommitTurn(**ids, trigger=trigger, visit=cue.visit, version=cue.version)
        if crash_after_writes is not None:
            self.writes_until_failure = crash_after_writes
            with suppress(UnavailableError):
                await self.request(commit)
            self.writes_until_failure = None
            await self.restart()
        assert (await self.request(commit)).committed
        await self.request(RecordReply(**ids, text=f"{cue.line} {cue.closing}", cut_off=False))

    async def get_finished_results(self):
        results = (await self.request(ListResults(user="ana"))).results
        return {result.run: result for result in results if result.status != "in_progress"}


@pytest.mark.parametrize("seed", range(12))
async def test_a_finished_result_is_never_lost(seed, tmp_path, step_clock, monkeypatch):
    (tmp_path / "quiz.yaml").write_text(QUIZ)
    # The driver announces no presence, so the sweep would end its sessions.
    monkeypatch.setattr(visit_manager, "SWEEP_INTERVAL_SECONDS", 10**6)
    settings = Settings(data_dir=tmp_path / "data", scenarios_dir=tmp_path, visit_idle_seconds=1e9)
    random, driver = Random(seed), PromptDriver(settings)
    finished_results, expected_scores = {}, Counter()

    async def answer_question(session):
        before = await driver.request(DescribeSession(session=session))
        crash_after_writes = random.choice([None] * 12 + [0, 1, 2])
        await driver.run_turn(session, random.choice("1112"), crash_after_writes=crash_after_writes)
        after = await driver.request(DescribeSession(session=session))
        if after.finished and not before.finished:
            expected_scores[after.score.right, after.score.attempts] += 1

    await driver.restart()
    try:
        sessions = [await driver.open_session(), await driver.open_session()]
        for _ in range(STEP_COUNT):
            index = random.randrange(2)
            actions = {
                "answer": 10,
                "silence": 4,
                "reopen": 3,
                "visit": 1,
                "clock": 2,
                "restart": 1,
            }
            match random.choices(list(actions), list(actions.values()))[0]:
                case "answer":
                    await answer_question(sessions[index])
                case "silence":
                    await driver.run_turn(sessions[index], silence=True)
                case "reopen":
                    await driver.request(CloseSession(session=sessions[index]))
                    sessions[index] = await driver.open_session()
                case "visit":
                    await driver.request(BeginVisit(session=sessions[index], user="ana"))
                    await driver.run_turn(sessions[index])
                case "clock":
                    step_clock(random.choice([-3600, -5, 5, 3600]))
                case "restart":
                    await driver.restart()
            stored = await driver.get_finished_results()
            assert {run: stored.get(run) for run in finished_results} == finished_results
            finished_results = stored
            completed = [result for result in stored.values() if result.status == "completed"]
            assert (
                Counter((result.right, result.attempts) for result in completed) == expected_scores
            )
    finally:
        await driver.aclose()
    assert expected_scores
