"""Measures latency through the command line and the browser pages."""

import asyncio
import shutil
from functools import partial

from playwright.async_api import async_playwright

from loadtests.benchmarks.interfaces.fixtures import STAGE_COUNT, WORD_COUNT, BenchmarkFixture
from loadtests.benchmarks.interfaces.rest import build_robot_plan
from testkit.harness.cluster import CUECARD_COMMAND
from testkit.harness.processes import build_environment

GRID_CELL_COUNT = 1000
BLOCKED_CELL_RATIO = 0.15


async def measure_commands(fixture: BenchmarkFixture) -> None:
    async def run_command(*arguments: object) -> None:
        process = await asyncio.create_subprocess_exec(
            *CUECARD_COMMAND,
            *map(str, arguments),
            cwd=fixture.directory,
            env=build_environment({"url": fixture.cluster.url}),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        output, _ = await process.communicate(
            fixture.generate_words(WORD_COUNT * fixture.scale).encode()
        )
        assert process.returncode == 0, output

    side_cells = round((GRID_CELL_COUNT * fixture.scale) ** 0.5)
    rows = [
        fixture.random.choices(".@", (1 - BLOCKED_CELL_RATIO, BLOCKED_CELL_RATIO), k=side_cells)
        for _ in range(side_cells)
    ]
    rows[0] = ["."] * side_cells
    files = {
        "a.map": f"type octile\nheight {side_cells}\nwidth {side_cells}\nmap\n"
        + "\n".join(map("".join, rows)),
        "generated.yaml": fixture.generate_scenario("generated", STAGE_COUNT * fixture.scale),
        "plan.json": build_robot_plan(fixture),
    }
    for name, text in files.items():
        (fixture.directory / name).write_text(text)
    arguments_by_command = {
        "--help": (),
        "chat": (),
        "scenario list": (),
        "scenario check": ("generated.yaml",),
        "scenario test": (),
        "scenario switch": ("l2", "--session", fixture.clients[0].session_id),
        "user list": (),
        "user results": (),
        "robot do": ("--dry-run", "--plan", "plan.json"),
        "robot cover": ("a.map", "--start", "0,0", "--plan-only"),
        "robot stop": (),
    }
    for name, arguments in arguments_by_command.items():
        await fixture.measure_operation(
            f"Command: {name}", partial(run_command, *name.split(), *arguments), 3
        )


async def measure_pages(fixture: BenchmarkFixture) -> None:
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-3d-apis"]
        )
        page = await browser.new_page()
        page.set_default_timeout(15_000)

        async def load_page(path: str, ready_selector: str) -> None:
            await page.goto("about:blank")
            await page.goto(fixture.cluster.url + path)
            await page.locator(ready_selector).first.wait_for()

        async def send_text_turn() -> None:
            replies = page.locator("#captions .assistant")
            reply_count = await replies.count()
            await page.get_by_label("Message").fill(
                fixture.generate_words(WORD_COUNT * fixture.scale)
            )
            await page.keyboard.press("Enter")
            await replies.nth(reply_count).wait_for()

        await fixture.measure_operation(
            "Page: load", partial(load_page, "/", "body[data-state=ready]"), 3
        )
        await fixture.measure_operation("Page: a typed turn", send_text_turn, 3)
        ready_selectors = {"live": "text=End session", "people": ".choice", "scenarios": ".choice"}
        for view, ready_selector in ready_selectors.items():
            await fixture.measure_operation(
                f"Console: {view}", partial(load_page, f"/console/#{view}", ready_selector), 3
            )
        await browser.close()
