"""The character in Chromium, rendered in software."""

import json
import struct

import numpy as np
import pytest
from playwright.async_api import expect

from loadtests.benchmarks import lip_sync
from tests.support.browser import assert_accessible, open_page, submit_message

SMALL_WEBGL_PAGE = {"webgl": True, "viewport": {"width": 360, "height": 560}}
# Each joint's parent, and its offset from that parent, in a T-pose.
JOINTS = {
    "hips": (None, [0, 1, 0]),
    "spine": ("hips", [0, 0.2, 0]),
    "head": ("spine", [0, 0.3, 0]),
    **{
        f"{side}{joint}": (parent if parent in ("spine", "hips") else f"{side}{parent}", offset)
        for side, x in (("left", 0.2), ("right", -0.2))
        for joint, parent, offset in (
            ("UpperArm", "spine", [x, 0.2, 0]),
            ("LowerArm", "UpperArm", [x, 0, 0]),
            ("Hand", "LowerArm", [x, 0, 0]),
            ("UpperLeg", "hips", [x, 0, 0]),
            ("LowerLeg", "UpperLeg", [0, -0.4, 0]),
            ("Foot", "LowerLeg", [0, -0.4, 0]),
        )
    },
}
POSE_RIG = """async (bytes) => {
  const rig = await (await import("./avatar/rig-loader.js")).loadRig(new Uint8Array(bytes).buffer);
  const { Animator } = await import("./avatar/animator.js");
  rig.applyFrame(new Animator({ matches: true }).advanceFrame(0.01, { aa: 1 }, []));
  rig.root.updateMatrixWorld(true);
  const height = (name) => rig.root.getObjectByName(name).matrixWorld.elements[13];
  const shapes = [];
  rig.root.traverse((node) => shapes.push(...(node.morphTargetInfluences ?? [])));
  return [rig.name, shapes, height("LeftArm") - height("LeftHand")];
}"""
MIXAMO_NAMES = {"head": "Head", "leftUpperArm": "LeftArm", "leftLowerArm": "LeftForeArm"}


def build_glb(shape, *, as_vrm=False):
    """Build a GLB file of a skeleton and a triangle that has one blend shape, named `shape`."""
    points = np.array([[0, 1.5, 0], [0.1, 1.7, 0], [-0.1, 1.7, 0]], "<f4")
    joint_order, names = list(JOINTS), MIXAMO_NAMES | {"leftHand": "LeftHand"}
    nodes = [{"name": names.get(joint, joint), "translation": JOINTS[joint][1]} for joint in JOINTS]
    for joint, (parent, _) in JOINTS.items():
        if parent:
            nodes[joint_order.index(parent)].setdefault("children", []).append(
                joint_order.index(joint)
            )
    bounds = {"min": points.min(0).tolist(), "max": points.max(0).tolist()}
    primitive = {"attributes": {"POSITION": 0}, "targets": [{"POSITION": 0}]}
    document = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0, len(nodes)]}],
        "nodes": [*nodes, {"mesh": 0}],
        "meshes": [{"primitives": [primitive], "extras": {"targetNames": [shape]}}],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"} | bounds
        ],
        "bufferViews": [{"buffer": 0, "byteLength": 36}],
        "buffers": [{"byteLength": 36}],
    }
    if as_vrm:
        bind = {"node": len(nodes), "index": 0, "weight": 1}
        vrm = {
            "specVersion": "1.0",
            "meta": {"name": "Test", "authors": [], "licenseUrl": "https://vrm.dev/licenses/1.0/"},
            "humanoid": {
                "humanBones": {joint: {"node": index} for index, joint in enumerate(JOINTS)}
            },
            "expressions": {"preset": {"aa": {"morphTargetBinds": [bind]}}},
        }
        document |= {"extensionsUsed": ["VRMC_vrm"], "extensions": {"VRMC_vrm": vrm}}
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", 36, b"BIN")
    return struct.pack("<4sII", b"glTF", 2, len(chunks) + 48) + chunks + points.tobytes()


async def test_the_mouth_moves_with_the_audio_and_closes_when_it_is_interrupted(cuecard, piper):
    cuecard.tts.synthesize, cuecard.llm.response = piper.synthesize, "Yes."
    async with open_page(
        cuecard.url, script=lip_sync.INSTRUMENTATION_SCRIPT, **SMALL_WEBGL_PAGE
    ) as page:
        await lip_sync.start_conversation(page)
        await expect(page.locator("#avatar")).to_have_attribute("data-rig", "built-in")
        recording = await lip_sync.play_greeting(
            page, cuecard.url, "Father palms a large calm llama in the yard."
        )
        assert max(mouth for _, mouth in recording["mouths"]) > 0.4
        await lip_sync.play_greeting(page, cuecard.url, " ".join(lip_sync.LINES), cut_after=0.3)
        await expect(page.locator("#captions p").last).not_to_contain_text("apple")
        await expect(page.locator("#avatar")).to_have_attribute("data-mouth", "0.00")
        await assert_accessible(page)


async def test_each_kind_of_rig_opens_its_mouth_and_lowers_its_arms(cuecard):
    files = {
        "Ready Player Me": build_glb("viseme_aa"),
        "CC4": build_glb("AH"),
        "CC4 with V_ shapes": build_glb("V_Open"),
        "VRM": build_glb("any", as_vrm=True),
    }
    async with open_page(cuecard.url) as page:
        for kind, file in files.items():
            name, shapes, hand_drop = await page.evaluate(POSE_RIG, list(file))
            assert name == kind
            assert shapes == [1]
            assert hand_drop > 0.3


async def test_a_valid_avatar_is_shown(start_cuecard, data):
    cuecard = await start_cuecard(avatar=data / "avatar" / "Asian_M_1_Casual.glb")
    async with open_page(cuecard.url, **SMALL_WEBGL_PAGE) as page:
        await page.wait_for_selector("#avatar[data-rig=VALID][data-mouth]")
        await expect(page.locator("#avatar-problem")).to_be_hidden()


async def test_an_invalid_file_shows_its_error_and_the_built_in_character(start_cuecard, tmp_path):
    file, valid_glb = tmp_path / "own.glb", build_glb("viseme_aa")
    cuecard = await start_cuecard(avatar=file)
    async with open_page(cuecard.url, expected_errors="404", **SMALL_WEBGL_PAGE) as page:
        for content, cause in [
            (None, "No such file"),
            (b"password=1", "not a GLB"),
            (valid_glb[:-20], "truncated"),
            (valid_glb.replace(b"{", b"<"), "damaged"),
            (build_glb("frown"), "no mouth shapes"),
        ]:
            if content:
                file.write_bytes(content)
                await page.reload()
            await expect(page.locator("#avatar-problem")).to_contain_text(cause)
            await expect(page.locator("#avatar")).to_have_attribute("data-rig", "built-in")


@pytest.mark.parametrize("is_reduced", [True, False])
async def test_with_reduced_motion_only_the_face_moves(cuecard, is_reduced):
    compute_frame = """async (matches) => {
      const animator = new (await import("./avatar/animator.js")).Animator({ matches });
      animator.setPose({ state: "speaking", expression: "happy", gaze: [0.5, 0] });
      return animator.advanceFrame(0.3, { aa: 1 }, ["wave", "nod"]);
    }"""
    async with open_page(cuecard.url) as page:
        frame = await page.evaluate(compute_frame, is_reduced)
        await submit_message(page, "Hi")
        await expect(page.locator("#captions .assistant")).to_have_text("know Hi")
        await expect(page.locator("#orb")).to_be_visible()  # There is no WebGL here.
    assert frame["visemes"] == {"aa": 1}
    assert frame["gazeX"] < -0.3
    assert frame["smile"] > 0.8
    assert any(frame[channel] for channel in ("wave", "yaw", "pitch", "breath")) != is_reduced
