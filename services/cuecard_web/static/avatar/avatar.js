import { showMessage } from "../ui/dom.js";
import { Animator } from "./animator.js";
import { computeMouthOpening, LipSync } from "./lip-sync.js";

// Without a GPU, rendering competes with speech for the CPU, so the frame rate is limited.
const SOFTWARE_RENDERER_PATTERN = /swiftshader|llvmpipe|software|basic render/i;
const MIN_SOFTWARE_FRAME_MS = 30;
const MAX_FRAME_MS = 100;

/** Renders the character. Without WebGL the canvas stays hidden, and three.js is never fetched. */
export class Avatar {
  #lipSync = new LipSync();
  #animator = new Animator(matchMedia("(prefers-reduced-motion: reduce)"));
  #canvas;
  #audioPlayer;

  /** @type {import("../api/realtime-session.js").Handlers} */
  handlers = {
    "cuecard.avatar.timeline": (timeline) => this.#lipSync.addTimeline(timeline),
    "cuecard.avatar.pose": (pose) => this.#animator.setPose(pose),
    "connection.lost": () => this.#animator.setPose({}),
    "connection.closed": () => this.#animator.setPose({}),
  };

  /** @param {HTMLCanvasElement} canvas
   * @param {import("../media/audio-player.js").AudioPlayer} audioPlayer */
  constructor(canvas, audioPlayer) {
    this.#canvas = canvas;
    this.#audioPlayer = audioPlayer;
    const context = canvas.getContext("webgl2", { antialias: true, alpha: true });
    canvas.hidden = !context;
    if (!context) return;
    this.#startRendering(context).catch((error) => {
      canvas.hidden = true;
      showMessage("avatar-problem", `The character cannot be shown (${error.message}).`);
    });
  }

  get isShown() {
    return !this.#canvas.hidden;
  }

  /** @param {WebGL2RenderingContext} context */
  async #startRendering(context) {
    const rendererInfo = context.getExtension("WEBGL_debug_renderer_info");
    const isSoftware = SOFTWARE_RENDERER_PATTERN.test(
      rendererInfo && context.getParameter(rendererInfo.UNMASKED_RENDERER_WEBGL),
    );
    const [{ AvatarScene }, rig] = await Promise.all([import("./scene.js"), loadConfiguredRig()]);
    const scene = new AvatarScene(this.#canvas, context, rig, isSoftware);
    let [lastFrameAt, frameMs] = [performance.now(), 16];
    const renderFrame = () => {
      requestAnimationFrame(renderFrame);
      const now = performance.now();
      const elapsedMs = Math.min(now - lastFrameAt, MAX_FRAME_MS);
      if (isSoftware && elapsedMs < MIN_SOFTWARE_FRAME_MS) return;
      [lastFrameAt, frameMs] = [now, frameMs + (elapsedMs - frameMs) / 10];
      // This frame is displayed about `frameMs` from now.
      const { visemes, gestures } = this.#lipSync.sample(
        this.#audioPlayer.getPlayhead(now + frameMs),
        frameMs,
      );
      scene.render(this.#animator.advanceFrame(elapsedMs / 1000, visemes, gestures));
      this.#canvas.dataset.mouth = computeMouthOpening(visemes).toFixed(2);
    };
    this.#canvas.dataset.rig = rig.name;
    renderFrame();
  }
}

/** Loads the operator's avatar file, and falls back to `DefaultRig` if it is absent or invalid. */
async function loadConfiguredRig() {
  try {
    const response = await fetch("avatar.glb");
    if (!response.ok) throw new Error((await response.json()).detail);
    if (response.status !== 204) {
      return await (await import("./rig-loader.js")).loadRig(await response.arrayBuffer());
    }
  } catch (error) {
    const cause = error instanceof Error ? error.message : error;
    showMessage(
      "avatar-problem",
      `The avatar file cannot be used, so this is the built-in character. ${cause}`,
    );
  }
  return new (await import("./default-rig.js")).DefaultRig();
}
