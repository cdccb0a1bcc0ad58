"""`cuecard talk` on a virtual sound card whose output is looped back to its input."""

import asyncio
import json
import shutil
import signal
from subprocess import PIPE

import pytest

from cuecard.media.pcm import BYTES_PER_MS
from cuecard.messages.audio_input import MicrophoneAudio
from cuecard_cli.devices.wav import write_recording
from testkit.harness.cluster import CUECARD_COMMAND
from testkit.harness.processes import build_environment, run_child_process
from tests.support.commands import run_cli
from tests.support.models import generate_silence

pytestmark = pytest.mark.skipif(not shutil.which("pulseaudio"), reason="needs PulseAudio")


@pytest.fixture
def pulseaudio_env(tmp_path):
    socket = tmp_path / "socket"
    env = {
        "PULSE_SERVER": f"unix:{socket}",
        "HOME": str(tmp_path),
        "XDG_RUNTIME_DIR": str(tmp_path),
    }
    modules = ["null-sink norewinds=1", f"native-protocol-unix auth-anonymous=1 socket={socket}"]
    command = [
        "pulseaudio",
        "-n",
        "--exit-idle-time=-1",
        *(f"-Lmodule-{module}" for module in modules),
    ]
    with run_child_process(command, tmp_path / "pulse.log", build_environment({}) | env) as server:
        server.wait_until(socket.exists)
        yield env


async def wait_for_microphone_audio(cuecard, session_id, duration_ms):
    """Wait until the server has received enough audio for an echo to have become a turn."""
    subject = MicrophoneAudio.topic.format(session=session_id)
    async with asyncio.timeout(60), cuecard.runtime.bus.subscribe(subject) as frames:
        while duration_ms > 0:
            frame = MicrophoneAudio.decode((await anext(frames)).data)
            duration_ms -= len(frame.pcm) / BYTES_PER_MS


@pytest.mark.parametrize("options", [[], ["--push-to-talk"]])
async def test_speech_is_transcribed_and_the_agent_ignores_its_echo(
    start_cuecard, pulseaudio_env, piper, speech, tmp_path, options
):
    cuecard = await start_cuecard()
    cuecard.tts.synthesize = piper.synthesize
    cuecard.llm.response = "Owls can turn their heads a long way."
    write_recording(tmp_path / "in.wav", generate_silence(1) + speech + generate_silence(0.5))
    env = build_environment({"url": cuecard.url}) | pulseaudio_env
    command = [
        *CUECARD_COMMAND,
        "talk",
        "--json",
        "--microphone",
        "pulse",
        "--speaker",
        "pulse",
        *options,
    ]
    process = await asyncio.create_subprocess_exec(
        *command, env=env, stdin=PIPE, stdout=PIPE, stderr=PIPE
    )
    try:
        await process.stderr.readuntil(b"Ctrl-C")
        process.stdin.write(b"\n")
        await (await asyncio.create_subprocess_exec("paplay", tmp_path / "in.wav", env=env)).wait()
        process.stdin.write(b"\n")
        lines = [json.loads(await process.stdout.readline()) for _ in range(2)]
        if not options:  # With push-to-talk, no audio is sent now.
            await wait_for_microphone_audio(cuecard, lines[0]["session"], duration_ms=2000)
    finally:
        process.send_signal(signal.SIGINT)
        remaining_stdout, stderr = await process.communicate()
    assert [line["text"] for line in lines] == ["Hello there.", cuecard.llm.response]
    assert remaining_stdout == b""
    assert b"Traceback" not in stderr


def test_devices_are_listed_and_a_wrong_one_is_explained(pulseaudio_env):
    assert (
        "pulse (microphone and speaker)" in run_cli("talk", "--devices", env=pulseaudio_env).stdout
    )
    assert (
        "Cannot open the microphone"
        in run_cli("talk", "--microphone", "nonesuch", env=pulseaudio_env).stderr
    )
