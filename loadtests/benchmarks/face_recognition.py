"""Measures the accuracy, latency and CPU cost of face recognition with dlib's embedder."""

import argparse
import asyncio
import base64
import json
import sys
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from functools import cache
from itertools import count, pairwise
from pathlib import Path
from statistics import median

import matplotlib.pyplot as plt
import numpy as np
import psutil

from cuecard.concurrency.tasks import run_in_background
from cuecard.media.images import convert_to_jpeg
from cuecard.messages.vision import OPERATOR_SCOPE, Consent, Enrollment
from cuecard.settings import Settings
from cuecard_cli.client.connections import RealtimeClient, open_realtime, send_rest_request
from cuecard_vision.faces.pipeline import FacePipeline
from cuecard_vision.faces.types import Vector
from cuecard_vision.gallery.embedding_index import EmbeddingIndex
from cuecard_vision.model_download import DLIB, EmbedderSpec, find_face_model
from testkit.clients.latency_client import open_latency_client
from testkit.datasets.faces import link_dlib_models, list_images_by_person, render_camera_frame
from testkit.datasets.speech import MISSING_DATA_MESSAGE, get_data_directory, load_clip
from testkit.harness.cluster import CUECARD_COMMAND, INSTANT_FAKES_COMMAND, Cluster, run_cluster

ROC_PLOT_PATH = Path(__file__).parents[2] / "docs" / "faces.svg"
FOLD_COUNT = 4
GALLERY_SIZE = 10_000
CPU_SAMPLE_SECONDS = 30
SWITCH_COUNT = 18
TURN_COUNT = 10


def create_enrollment(user: str, vector: Vector) -> Enrollment:
    consent = Consent(at=0, recorded_by="operator")
    return Enrollment(user=user, consent=consent, model=DLIB.name, templates=[vector.tobytes()])


def count_outcomes(vectors: dict[str, list[Vector]], embedder: EmbedderSpec) -> Counter[str]:
    """Cross-validate: each fold of people is unenrolled in turn. The rest enroll from one image."""
    counts: Counter[str] = Counter()
    for fold in range(FOLD_COUNT):
        enrolled = {person for number, person in enumerate(vectors) if number % FOLD_COUNT != fold}
        index = EmbeddingIndex(
            [create_enrollment(person, vectors[person][0]) for person in enrolled], embedder
        )
        for person, person_vectors in vectors.items():
            for vector in person_vectors[person in enrolled :]:
                identified = index.identify_user(vector, OPERATOR_SCOPE)
                if person in enrolled:
                    counts[
                        "recognised"
                        if identified == person
                        else "mistaken"
                        if identified
                        else "missed"
                    ] += 1
                else:
                    counts["strangers_accepted" if identified else "strangers_unknown"] += 1
    return counts


def compute_rates(counts: Counter[str]) -> tuple[float, float]:
    """Return the false accept rate and the recognition rate, in percent."""
    impostor_count = counts["strangers_accepted"] + counts["strangers_unknown"]
    recognition_rate = counts["recognised"] / (counts.total() - impostor_count)
    return 100 * counts["strangers_accepted"] / impostor_count, 100 * recognition_rate


async def measure_accuracy(data_directory: Path, model_directory: Path) -> dict[str, object]:
    pipeline, vectors = FacePipeline(find_face_model(model_directory)), {}
    for person, image_paths in list_images_by_person(data_directory).items():
        embeddings = [
            pipeline.analyze_image(convert_to_jpeg(image_path)).features
            for image_path in image_paths
        ]
        assert all(embeddings), f"no face was detected in an image of {person}"
        vectors[person] = [embedding.embedding for embedding in embeddings if embedding]
    thresholds = np.linspace(0.42, 0.56, 29)
    curve = [
        compute_rates(count_outcomes(vectors, replace(DLIB, identification_threshold=threshold)))
        for threshold in thresholds
    ]
    default_counts = count_outcomes(vectors, DLIB)
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(6, 3), layout="constrained")
    axes.plot(*zip(*curve, strict=True), label="As the threshold is loosened")
    axes.plot(*compute_rates(default_counts), "o", label="The default")
    axes.set(xlabel="Strangers accepted, %", ylabel="Recognised, %")
    axes.legend()
    figure.savefig(ROC_PLOT_PATH, metadata={"Date": None, "Creator": None})
    return {**default_counts}


async def measure_search(data_directory: Path, model_directory: Path) -> dict[str, object]:
    vectors = np.random.default_rng(0).normal(0, 0.1, (GALLERY_SIZE, 128)).astype(np.float32)
    index = EmbeddingIndex(
        [create_enrollment(f"p{number}", vector) for number, vector in enumerate(vectors)], DLIB
    )
    times = [time.perf_counter()]
    for number in range(200):
        assert index.identify_user(vectors[number], OPERATOR_SCOPE) == f"p{number}"
        times.append(time.perf_counter())
    return {"people": GALLERY_SIZE, "median_ms": round(1000 * float(np.median(np.diff(times))), 2)}


@cache
def render_frames(image_path: Path) -> list[str]:
    return [
        base64.b64encode(render_camera_frame([(image_path, 100, 440)], seed)).decode()
        for seed in range(10)
    ]


@asynccontextmanager
async def stream_camera(
    realtime: RealtimeClient, visible_images: list[Path]
) -> AsyncIterator[None]:
    async def send_frames() -> None:
        started_at = time.monotonic()
        for frame_index in count():
            await asyncio.sleep(started_at + frame_index / 10 - time.monotonic())
            if visible_images:
                await realtime.send(
                    "cuecard.camera.frame", image=render_frames(visible_images[0])[frame_index % 10]
                )

    async with run_in_background(send_frames()):
        yield


@contextmanager
def run_vision_cluster(model_directory: Path, serve_command: tuple[str, ...]) -> Iterator[Cluster]:
    settings = {"face_model": model_directory, "reply_tokens": 12, "llm_temperature": 0}
    with (
        tempfile.TemporaryDirectory() as directory,
        run_cluster(Path(directory), settings, serve_command=serve_command) as cluster,
    ):
        yield cluster


def measure_cpu_seconds() -> dict[str, float]:
    cpu_seconds = {"vision": 0.0, "others": 0.0}
    for process in psutil.Process().children(recursive=True):
        is_vision = any(
            "vision" in candidate.cmdline() for candidate in (process, *process.parents()[:1])
        )
        cpu_seconds["vision" if is_vision else "others"] += sum(process.cpu_times()[:2])
    return cpu_seconds


async def measure_user_switching(data_directory: Path, model_directory: Path) -> dict[str, object]:
    """Show people in turn, every third one unenrolled, then measure CPU use on the last."""
    person_directories = sorted((data_directory / "faces" / "london").glob("*/"))[-SWITCH_COUNT:]
    switch_seconds, visible_images = [], list[Path]()
    with run_vision_cluster(model_directory, INSTANT_FAKES_COMMAND) as cluster:
        settings = Settings(url=cluster.url)
        users = [
            None if number % 3 == 2 else person.name
            for number, person in enumerate(person_directories)
        ]
        for person, user in zip(person_directories, users, strict=True):
            render_frames(person / "smiling.jpg")
            if user:
                send_rest_request(
                    settings,
                    f"users/{user}/face",
                    {"consent": "true"},
                    "",
                    [person / "neutral.jpg"],
                )
        async with open_realtime(settings, events="cuecard", output="text") as realtime:
            async with stream_camera(realtime, visible_images):
                visits = []
                for person in person_directories:
                    visible_images[:], shown_at = [person / "smiling.jpg"], time.monotonic()
                    while (event := await realtime.receive())["type"] != "cuecard.visit":
                        pass
                    switch_seconds.append(time.monotonic() - shown_at)
                    visits.append(event["user"])
                    await asyncio.sleep(1)
                cpu_seconds = [measure_cpu_seconds()]
                await asyncio.sleep(CPU_SAMPLE_SECONDS)
                cpu_seconds.append(measure_cpu_seconds())
            await asyncio.sleep(CPU_SAMPLE_SECONDS / 3)
            cpu_seconds.append(measure_cpu_seconds())
    active, idle = (
        {name: after[name] - before[name] for name in after}
        for before, after in pairwise(cpu_seconds)
    )
    return {
        "right": sum(
            recognized_user == user for recognized_user, user in zip(visits, users, strict=True)
        ),
        "switch_seconds_p50_max": np.percentile(switch_seconds, [50, 100]).round(2).tolist(),
        "vision_percent": round(100 * active["vision"] / CPU_SAMPLE_SECONDS, 1),
        "others_percent": round(
            100 * (active["others"] - 3 * idle["others"]) / CPU_SAMPLE_SECONDS, 1
        ),
    }


async def measure_voice_latency(data_directory: Path, model_directory: Path) -> dict[str, object]:
    """Measure voice latency on the real models, with the camera on in every second turn."""
    clip, visible_images = load_clip(data_directory / "speech/an4/an442-mmxg-b.wav"), list[Path]()
    render_frames(image_path := data_directory / "faces/london/001/smiling.jpg")
    seconds: dict[bool, list[float]] = {False: [], True: []}
    with run_vision_cluster(model_directory, (*CUECARD_COMMAND, "serve")) as cluster:
        async with (
            open_latency_client(cluster.url, quiet_seconds=0.8) as client,
            stream_camera(client.realtime, visible_images),
        ):
            for number in range(2 * TURN_COUNT + 2):
                visible_images[:] = [image_path] * (number % 2)
                seconds[bool(visible_images)].append(
                    (await client.speak_clip(clip)).latency_seconds or np.inf
                )
    camera_off, camera_on = (median(times[1:]) for times in seconds.values())
    return {
        "camera_off": round(camera_off, 3),
        "camera_on": round(camera_on, 3),
        "ratio": round(camera_on / camera_off, 3),
    }


def main() -> None:
    benchmarks = {
        "accuracy": measure_accuracy,
        "search": measure_search,
        "live": measure_user_switching,
        "voice": measure_voice_latency,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=benchmarks, action="append")
    names = parser.parse_args().only or benchmarks
    data_directory = get_data_directory() or sys.exit(MISSING_DATA_MESSAGE)
    with tempfile.TemporaryDirectory() as directory:
        model_directory = link_dlib_models(data_directory, Path(directory))
        for name in names:
            results = asyncio.run(benchmarks[name](data_directory, model_directory))
            print(json.dumps({"trial": name, **results}), flush=True)


if __name__ == "__main__":
    main()
